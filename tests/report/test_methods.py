from retigraph.analysis.quality.rules import describe_gate
from retigraph.report.methods import write_methods
from tests.cohort.statistics.frames import build_frame

ANALYSED = {"quality": 0.9, "corrections": 0, "method": "dominant-sets", "model": "m", "version": "1", "um_per_px": 5.0}


def describe_images(*rows):
    return write_methods(build_frame([ANALYSED | row for row in rows]), agreement=None, fit=None)


def test_gate_verdicts_are_reported_apart_from_graders():
    accepted = {"quality": 0.2, "corrections": 1}
    rejected = {"gradable": False, "corrections": 1}
    text = describe_images({}, accepted, accepted, rejected, {"status": "failed", "gradable": False}).text
    assert "4 fundus photographs were analysed" in text
    assert f"{describe_gate()}, passed 2 of 4 photographs" in text
    assert "accepted 2 that it had failed and rejected 1 that it had passed, which left 3 gradable" in text


def test_each_method_mask_and_scale_is_claimed_only_of_its_own_images():
    masked = {"masks": "vessels, av, disc", "scale_source": None, "um_per_px": None}
    methods = describe_images(masked)
    assert [word for word in ("network", "belief", "per pixel", "reviewed", "regression") if word in methods.text] == []
    assert len(methods.references) == 4

    methods = describe_images(masked, {"method": "joshi2014"}, {"um_per_px": 7.25})
    assert "In 2 photographs, vessels were segmented" in methods.text
    assert "In 2 photographs, the scale, 5 to 7.25 µm" in methods.text
    assert "Joshi et al. [3]" in methods.text
    assert methods.references[2].startswith("Joshi")
    assert "retigraph, version 1" in methods.references[0]


def test_repeatability_uses_repeats_of_one_eye_visit_and_field():
    repeats = [
        {"subject": str(person), "eye": "left", "avr": avr + person / 50} for person in range(10) for avr in (0.6, 0.64)
    ]
    others = [repeats[0] | {"visit_order": 2, "avr": 0.9}, repeats[0] | {"centred_on": "macula", "avr": 0.9}]
    text = describe_images(*repeats, *others).text
    assert "In 10 eyes photographed more than once at a visit, the within-eye SD of AVR was 0.028" in text
