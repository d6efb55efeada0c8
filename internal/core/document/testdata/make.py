#!/usr/bin/env python3
"""Makes the documents in this folder. Run it here, then `go test .. -update`, and read the changes to the .txt files.

It needs soffice, chromium, the font WenQuanYi Micro Hei, and:
pip install python-docx openpyxl XlsxWriter python-pptx reportlab pillow msoffcrypto-tool
"""
import datetime
import io
import pathlib
import shutil
import subprocess
import tempfile
import zipfile

import docx
import openpyxl
import pptx
import xlsxwriter
from msoffcrypto.format.ooxml import OOXMLFile
from PIL import Image, ImageDraw
from pptx.chart.data import CategoryChartData
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, Table

TEMP = pathlib.Path(tempfile.mkdtemp())


def soffice(source, kind, name):
    subprocess.run(["soffice", f"-env:UserInstallation=file://{TEMP}/profile", "--headless", "--convert-to", kind, "--outdir", TEMP / "out", source],
                   check=True, capture_output=True)
    shutil.move(TEMP / "out" / f"{pathlib.Path(source).stem}.{kind}", name)


def lease():
    spaces = " ".join(f'xmlns:{p}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for p, n in dict(
        office="office", text="text", table="table", draw="drawing", style="style", svg="svg-compatible", fo="xsl-fo-compatible").items())
    change = "<office:change-info><dc:creator>A</dc:creator><dc:date>2026-01-01T00:00:00</dc:date></office:change-info>"
    item = "<text:list-item><text:p>{}</text:p>{}</text:list-item>".format

    def row(*cells):
        return "<table:table-row>" + "".join(f'<table:table-cell table:style-name="C"><text:p>{c}</text:p></table:table-cell>' for c in cells) + "</table:table-row>"
    (TEMP / "lease.fodt").write_text(f"""<?xml version="1.0" encoding="UTF-8"?>
<office:document {spaces} xmlns:dc="http://purl.org/dc/elements/1.1/" office:version="1.2" office:mimetype="application/vnd.oasis.opendocument.text">
<office:automatic-styles><style:style style:name="C" style:family="table-cell"><style:table-cell-properties fo:border="0.5pt solid #000000" fo:padding="0.1cm"/></style:style>
<style:style style:name="B" style:family="paragraph"><style:paragraph-properties fo:break-before="page"/></style:style>
<text:list-style style:name="L"><text:list-level-style-number text:level="1" style:num-format="1" style:num-suffix="."/>
<text:list-level-style-number text:level="2" style:num-format="a" style:num-suffix=")"/></text:list-style></office:automatic-styles>
<office:body><office:text><text:tracked-changes>
<text:changed-region text:id="d"><text:deletion>{change}<text:p>900</text:p></text:deletion></text:changed-region>
<text:changed-region text:id="i"><text:insertion>{change}</text:insertion></text:changed-region></text:tracked-changes>
<text:h text:outline-level="1">租赁合同</text:h>
<text:p>Rent is <text:change text:change-id="d"/><text:change-start text:change-id="i"/>840<text:change-end text:change-id="i"/> €<text:note text:note-class="footnote">
<text:note-citation>1</text:note-citation><text:note-body><text:p>Heating is extra.</text:p></text:note-body></text:note> a month.<office:annotation><dc:creator>Mei</dc:creator><text:p>Too high?</text:p></office:annotation></text:p>
<text:list text:style-name="L">{item("Pay on time", f"<text:list>{item('by transfer', '')}{item('or in cash', '')}</text:list>")}{item("不得转租", "")}</text:list>
<table:table><table:table-column table:number-columns-repeated="3"/>{row("项目", "Note", "金额")}
{row("押金", "Returned within thirty days of the end of the lease", "1,680.00")}{row("Keys (2) j1", "", "$25.00")}</table:table>
<text:p text:style-name="B">Signed<draw:frame text:anchor-type="paragraph" svg:y="2cm" svg:width="6cm" svg:height="1cm"><draw:text-box><text:p>Keep this copy</text:p></draw:text-box></draw:frame></text:p>
</office:text></office:body></office:document>""")
    soffice(TEMP / "lease.fodt", "docx", "libreoffice.docx")
    soffice(TEMP / "lease.fodt", "pdf", "libreoffice.pdf")


def minutes():
    d = docx.Document()
    d.sections[0].header.paragraphs[0].text = "Draft 3"
    d.add_heading("Minutes", 1)
    for style, text in (("List Number", "Budget"), ("List Number", "招聘"), ("List Bullet", "a | b")):
        d.add_paragraph(text, style)
    table = d.add_table(3, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Team"
    table.cell(1, 0).merge(table.cell(2, 0)).text = "North"
    for (r, c), text in {(0, 2): "Hours", (1, 1): "Li", (1, 2): "12", (2, 1): "x | y\nand z", (2, 2): "7"}.items():
        table.cell(r, c).text = text
    d.add_page_break()
    d.add_paragraph("Next meeting in May.")
    d.save("python-docx.docx")
    drop("python-docx.docx", "thumbnail", "stylesWithEffects", "theme")


def drop(name, *unused):
    """Makes a file smaller by leaving out the parts of its template that hold no content."""
    with zipfile.ZipFile(io.BytesIO(pathlib.Path(name).read_bytes())) as old, zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as new:
        for part in old.namelist():
            if not any(word in part for word in unused):
                new.writestr(part, old.read(part))


def costs():
    book = openpyxl.Workbook()
    book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    sheet = book.active
    sheet.title = "三月 costs"
    for row in (["Household"], ["Item", "Day", "Amount", "Share"], ["电费", datetime.date(2026, 3, 15), 1234.5, "=C3/C$5"],
                ["Refund", datetime.datetime(2026, 3, 16, 14, 30), -34.5, "=C4/C$5"], ["Total", None, "=SUM(C3:C4)", '=IF(C5>1000,"over","under")']):
        sheet.append(row)
    sheet.merge_cells("A1:D1")
    for cells, code in (("B3", 'yyyy"年"m"月"d"日"'), ("B4", "d mmm yyyy h:mm AM/PM"), ("C3 C4 C5", '"¥"#,##0.00;("¥"#,##0.00)'), ("D3 D4", "0.0%")):
        for cell in cells.split():
            sheet[cell].number_format = code
    sheet["A3"].comment = openpyxl.comments.Comment("Estimated", "Mei")
    other = book.create_sheet("Rates")
    other.sheet_state = "hidden"
    other["B2"], other["C2"] = "='三月 costs'!C5*1.19", "=PMT(0.01,12,-1000)"
    book.save("openpyxl.xlsx")
    soffice("openpyxl.xlsx", "xlsx", "libreoffice.xlsx")
    with open("openpyxl.xlsx", "rb") as plain, open("locked.xlsx", "wb") as locked:
        OOXMLFile(plain).encrypt("password", locked)
    soffice("openpyxl.xlsx", "xls", "old.xls")

    with xlsxwriter.Workbook("xlsxwriter.xlsx") as book:
        sheet = book.add_worksheet("Hours")
        sheet.write_row(0, 0, ["Day", "Worked", "Done"])
        for row, hours in enumerate((7.5, 20.25), 1):
            sheet.write_datetime(row, 0, datetime.date(2026, 1, row), book.add_format({"num_format": 14}))
            sheet.write(row, 1, hours / 24, book.add_format({"num_format": "h:mm"}))
            sheet.write(row, 2, hours > 8)
        sheet.write(3, 1, "=B2+B3", book.add_format({"num_format": "[h]:mm"}))
        sheet.write_rich_string("XFD900", "far ", book.add_format({"bold": True}), "away")
        sheet.set_row(2, None, None, {"hidden": True})
        sheet.insert_textbox("E2", "Approved")


def talk():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = "季度回顾", "Sales rose\nMostly in May"
    slide.placeholders[1].text_frame.paragraphs[1].level = 1
    slide.notes_slide.notes_text_frame.text = "Pause here."
    slide, size = deck.slides.add_slide(deck.slide_layouts[6]), (0, 0, 4000000, 1000000)
    table = slide.shapes.add_table(2, 2, *size).table
    for i, text in enumerate(("Region", "Sales", "华东", "42")):
        table.cell(i // 2, i % 2).text = text
    slide.shapes.add_group_shape().shapes.add_textbox(*size).text = "In a group"
    data = CategoryChartData(number_format="0%")
    data.categories = ["Q1", "Q2"]
    data.add_series("Margin", (0.12, 0.15))
    slide.shapes.add_chart(pptx.enum.chart.XL_CHART_TYPE.LINE, *size, data)
    deck.save("python-pptx.pptx")
    soffice("python-pptx.pptx", "pptx", "libreoffice.pptx")
    for name in ("python-pptx.pptx", "libreoffice.pptx"):
        drop(name, "thumbnail", "printerSettings", "slideLayout", "slideMaster", "theme", "embeddings")


def bill():
    pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))
    rows = [["Date", "Details", "Debit", "Credit"], ["1 Mar", "Salary", "", "2,400.00"], ["3 Mar", "Power", "73.10", ""], ["9 Mar", "Rent", "840.00", ""]]

    def place(flowable, x, y):
        flowable.drawOn(c, x, y - flowable.wrapOn(c, 400, 400)[1])
    c = Canvas("reportlab.pdf", invariant=True)
    c.setFont("STSong-Light", 14)
    c.drawString(60, 790, "电费账单 2026年3月")
    place(Table(rows, colWidths=80, style=[("ALIGN", (2, 1), (-1, -1), "RIGHT")]), 60, 760)
    place(Table([["Plan", "Terms"], ["Basic", Paragraph("Renews each month unless you cancel it", getSampleStyleSheet()["Normal"])], ["Pro", "Yearly"]],
                colWidths=110, style=[("GRID", (0, 0), (-1, -1), 0.5, "black")]), 60, 640)
    c.setFont("Helvetica", 11)
    c.drawString(60, 506, "Name:")
    c.acroForm.textfield(name="name", value="Ada Wong", x=120, y=500, height=20)
    c.drawString(60, 446, "Direct debit:")
    c.acroForm.checkbox(name="debit", checked=True, x=140, y=440, size=18)
    c.rotate(90)
    c.drawString(300, -30, "Printed sideways")
    c.showPage()
    c.translate(595, 0)
    c.rotate(90)
    place(Table(rows[:3], colWidths=80), 60, 500)
    c.showPage()
    scan = Image.new("1", (600, 850), 1)
    ImageDraw.Draw(scan).text((60, 60), "Receipt 4711", font_size=48)
    c.drawImage(ImageReader(scan), 0, 0, 595, 842)
    c.showPage()
    c.showPage()
    c.save()
    for name, password in (("locked.pdf", "password"), ("no-copying.pdf", "")):
        c = Canvas(name, invariant=True, encrypt=StandardEncryption(password, "owner", canCopy=0))
        c.drawString(60, 790, "Total due 731")
        c.save()


def article():
    prose = " ".join(f"Sentence {n} runs on for long enough to fill a line." for n in range(1, 13))
    (TEMP / "a.html").write_text(f"""<meta charset=utf-8><body style="font-family:'WenQuanYi Micro Hei'"><h1>一个月的用水</h1><div style="columns:2">{prose}</div>
<ul><li>First point<li>Second point</ul><table border style="border-collapse:collapse"><tr><th>月份<th>Use<th>Cost
<tr><td>一月<td>Kitchen and<br>garden<td>12.50<tr><td>二月<td><td>9.00<tr><td colspan=2>Total<td>21.50</table>
<style>.bill *{{padding:8px;text-align:right}} .bill .item td{{border-bottom:1px solid}}</style>
<div style="break-before:page;display:flex;justify-content:space-between"><div>ACME<br>Berlin</div><div>No: 114<br>Due: 14 April</div></div>
<p>Bill to:<br>Ada Wong<br>上海市</p><table class=bill style="border-collapse:collapse"><tr style="background:#eee"><th>#<th>Description<th>Qty<th>Amount
<tr class=item><td>1<td>Hosting for March,<br>with backups<br>and support<td>1<td><s>59.00</s> 49.00<tr class=item><td>2<td>Domain<td>12<td>18.00
<tr><td colspan=3>Total due<td>67.00</table>""")
    subprocess.run(["chromium", "--headless", "--no-sandbox", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={TEMP}/chromium",
                    "--no-pdf-header-footer", "--print-to-pdf=chromium.pdf", TEMP / "a.html"], check=True, capture_output=True)


for make in (lease, minutes, costs, talk, bill, article):
    make()
shutil.rmtree(TEMP)
