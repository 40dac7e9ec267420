import shutil

from tests.lint import fields


def test_an_edit_of_a_crd_outdates_the_reference(tmp_path):
    shutil.copytree(fields.ROOT / "crds", tmp_path / "crds")
    shutil.copytree(fields.ROOT / "docs", tmp_path / "docs")
    assert fields.check(tmp_path) is None

    crd = tmp_path / "crds/configurations.yaml"
    crd.write_text(crd.read_text().replace("default: 502", "default: 503"))
    assert "run make generate" in fields.check(tmp_path)

    (row,) = [row for row in fields.page(tmp_path).splitlines() if "`503`" in row]
    assert row.startswith("| `spec.probes[].modbus.port` | integer or string |")
