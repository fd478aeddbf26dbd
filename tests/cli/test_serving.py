import resource

from flowpen_cli import serving


def test_a_server_may_open_as_many_files_as_the_hard_limit_allows():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard - 1, hard))

    with serving.listen("127.0.0.1", 0):
        assert resource.getrlimit(resource.RLIMIT_NOFILE) == (hard, hard)
