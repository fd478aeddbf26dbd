from flowpen_worker.package_index import rewritten


def test_a_page_keeps_what_uv_needs_and_shows_no_address():
    page = """
        <A HREF='../../f/a-1%2Bcpu.whl?token=secret&amp;x=1#sha256=ab' data-requires-python=">=3"
           data-core-metadata="sha256=cd" data-provenance="https://index.example/p">a</A>
        <a href="https://files.example/a-2.tar.gz" data-yanked="see &quot;href=x&quot;">a</a>
    """

    shown, links = rewritten(page, "https://index.example/simple/a/")

    assert links == {
        "a-1+cpu.whl": "https://index.example/f/a-1%2Bcpu.whl?token=secret&x=1",
        "a-2.tar.gz": "https://files.example/a-2.tar.gz",
    }
    assert shown.decode().splitlines()[1:] == [
        '<a data-requires-python="&gt;=3" data-core-metadata="sha256=cd" '
        'href="a-1%2Bcpu.whl#sha256=ab">a-1+cpu.whl</a>',
        '<a data-yanked="see &quot;href=x&quot;" href="a-2.tar.gz">a-2.tar.gz</a>',
    ]
