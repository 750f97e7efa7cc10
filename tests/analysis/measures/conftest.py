import pytest

from tests.phantoms import analyse_as_left_eye, build_phantom_graph, make_star


@pytest.fixture(scope="session")
def star_graph():
    return build_phantom_graph(make_star())


@pytest.fixture(scope="session")
def star_eye(star_graph):
    return analyse_as_left_eye(star_graph)
