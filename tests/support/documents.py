"""Writes the smallest valid PDF, DOCX and XLSX files."""

import io
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

_SCHEMAS = "http://schemas.openxmlformats.org"
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"


def pdf(*pages, encrypted=False):
    """A page with no text has a drawing, as a scan would."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for text in pages:
        content = f"BT /F 9 Tf 20 700 Td ({text}) Tj ET" if text else "0 0 99 99 re f"
        objects += [
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] "
            f"/Resources << /Font << /F 3 0 R >> >> /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
        ]
    file, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{each}\nendobj\n"
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >>"
    trailer = f"<< /Size {len(objects) + 1} /Root 1 0 R {lock * encrypted} >>"
    end = f"xref\n0 {len(objects) + 1}\n{table}trailer\n{trailer}\nstartxref\n{len(file)}\n%%EOF"
    return (file + end).encode()


def archive(parts):
    with ZipFile(file := io.BytesIO(), "w", ZIP_DEFLATED) as zipped:
        for name, content in parts.items():
            zipped.writestr(name, content)
    return file.getvalue()


def paragraph(text, style="Normal"):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'


def docx(*blocks):
    space = f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main"'
    body = f"<w:document {space}><w:body>{''.join(blocks)}</w:body></w:document>"
    return archive({"word/document.xml": body, "_rels/.rels": _link("word/document.xml")})


def xlsx(cells, merged=""):
    """One sheet, called Prices. `cells` goes by address, such as B2."""
    rows = "".join(
        f'<row r="{address.lstrip("ABCDFX")}"><c r="{address}"'
        + (
            f' t="inlineStr"><is><t>{escape(value)}</t></is>'
            if isinstance(value, str)
            else f"><v>{value!r}</v>"
        )
        + "</c></row>"
        for address, value in cells.items()
    )
    merges = merged and f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>'
    space = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
    sheets = '<sheets><sheet name="Prices" sheetId="1" r:id="a"/></sheets>'
    return archive(
        {
            "_rels/.rels": _link("xl/workbook.xml"),
            "xl/workbook.xml": f'<workbook {space} xmlns:r="{_LINKS}">{sheets}</workbook>',
            "xl/_rels/workbook.xml.rels": _link("worksheets/a.xml", "worksheet"),
            "xl/worksheets/a.xml": f"<worksheet {space}><sheetData>{rows}</sheetData>{merges}"
            "</worksheet>",
        }
    )


def _link(target, kind="officeDocument"):
    return (
        f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
        f'<Relationship Id="a" Type="{_LINKS}/{kind}" Target="{target}"/></Relationships>'
    )
