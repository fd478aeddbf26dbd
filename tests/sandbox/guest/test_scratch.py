from flowpen_sandbox.guest import scratch


def test_without_landlock_what_a_run_wrote_outside_its_folder_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "SCRATCH", str(tmp_path))
    for name in "live/own", "spare/planted/file", "stray/deep/file", "file":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to(tmp_path / "live")

    scratch.remove_all_but(["live", "spare"])
    scratch.renew("spare", was_guarded=False)

    left = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")}
    assert left == {"live", "live/own", "spare"}
