import base64

from flowpen.files import PIECE_BYTES
from tests.support.deployments import in_containers

pytestmark = in_containers

READER = """
inputs:
  doc: {type: file}
  more: {type: files, required: false}
  other: {type: object, required: false}
nodes:
  read:
    use: python
    with: {files: ["{{ inputs.doc }}", "{{ inputs.other }}"]}
    code: |
      from flowpen import Component
      from flowpen.files import File, bytes_of

      class Read(Component):
          files: list[File]

          async def run(self, context):
              contents = [await bytes_of(context.host, file) for file in self.files]
              return {"result": [[len(data), data[-3:].decode()] for data in contents]}
outputs: {read: "{{ read.result }}", doc: "{{ inputs.doc }}"}
"""


def test_a_run_reads_the_files_that_its_caller_gave_and_may_read(service, admin):
    flow_id, size = admin.add(READER), PIECE_BYTES + 3
    stored = admin.add_file("Big.MD", b"." * PIECE_BYTES + b"end")["id"]
    inline = "data:text/plain;base64," + base64.b64encode(b"hello").decode()
    theirs = service.tenant().add_file("theirs.txt", b"secret")["id"]
    smuggled = {"doc": inline, "other": {"type": "file", "id": stored}}

    outputs = admin.run(flow_id, inputs={"doc": stored})["outputs"]

    about = {"type": "file", "id": stored, "name": "Big.MD", "media_type": "text/markdown"}
    assert outputs == {"read": [[size, "end"]], "doc": about | {"size": size}}
    assert admin.run(flow_id, inputs={"doc": inline})["outputs"]["read"] == [[5, "llo"]]
    assert "was given no file" in admin.run(flow_id, inputs=smuggled)["error"]["message"]
    admin.start(flow_id, inputs={"doc": inline, "more": [stored, theirs]}, expect=404)
    admin.colleague("runner").start(flow_id, inputs={"doc": stored}, expect=404)
