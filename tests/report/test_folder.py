import json

from evalbot.report import folder
from tests.support.results import failed, result


def test_a_failed_result_is_written_to_a_new_folder(tmp_path):
    out = tmp_path / "out" / "evals"
    folder.write(result(failed()), out)
    assert json.loads((out / "result.json").read_bytes())["verdict"] == "fail"
    assert (out / "comment.md").read_text(encoding="utf-8").startswith("## ❌ Retrieval eval failed")
    assert "[Full report](report.html)" in (out / "comment.md").read_text(encoding="utf-8")
    assert {"report.html", "junit.xml", "results.csv"} < {file.name for file in out.iterdir()}
