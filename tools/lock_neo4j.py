"""Pin Neo4j's jars in src/retigraph/server/neo4j.lock. Needs Maven, which users do not.

    python tools/lock_neo4j.py 2026.10.2

Maven resolves the versions, because jgo's resolver selects different ones for some jars.
"""

import hashlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import click

LOCK_FILE = Path(__file__).parents[1] / "src" / "retigraph" / "server" / "neo4j.lock"
POM_TEMPLATE = """<project>
  <modelVersion>4.0.0</modelVersion><groupId>lock</groupId><artifactId>lock</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>{version}</version></dependency>
  </dependencies>
</project>"""
# group:name:jar[:classifier]:version:scope:path
DEPENDENCY_PATTERN = re.compile(r"([\w.-]+):([\w.-]+):jar:(?:([\w.-]+):)?([\w.-]+):(?:compile|runtime):(.+\.jar)")


def list_dependencies(version: str) -> str:
    """Return Maven's listing of the runtime dependencies of Neo4j `version`, with the path of each jar."""
    with tempfile.TemporaryDirectory() as project_directory:
        Path(project_directory, "pom.xml").write_text(POM_TEMPLATE.format(version=version))
        options = ["-DincludeScope=runtime", "-DoutputAbsoluteArtifactFilename=true", "-DoutputFile=list.txt"]
        maven = [shutil.which("mvn") or "mvn", "--quiet", "--batch-mode", "--strict-checksums"]
        subprocess.run([*maven, "dependency:list", *options], cwd=project_directory, check=True)
        return Path(project_directory, "list.txt").read_text()


def format_lock_line(group: str, name: str, classifier: str, version: str, path: str) -> str:
    """Return the SHA-256 of the jar at `path`, followed by its coordinates."""
    coordinates = ":".join(filter(None, [group, name, version, classifier]))
    return f"{hashlib.sha256(Path(path).read_bytes()).hexdigest()} {coordinates}\n"


@click.command(help=__doc__)
@click.argument("version")
def main(version: str) -> None:
    lines = [format_lock_line(*jar) for jar in sorted(DEPENDENCY_PATTERN.findall(list_dependencies(version)))]
    header = f"# Made by `python tools/lock_neo4j.py {version}`: SHA-256 group:name:version[:classifier]\n"
    LOCK_FILE.write_text(header + "".join(lines))
    click.echo(f"{len(lines)} jars in {LOCK_FILE}")


if __name__ == "__main__":
    main()
