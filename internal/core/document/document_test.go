package document

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/core/document/excerpt"
	"chela/internal/testkit/check"
)

var update = flag.Bool("update", false, "rewrite the .txt files in testdata")

var roomy = excerpt.Request{MaxBytes: 50_000, MaxLines: 2000}

func fixture(t testing.TB, name string) []byte {
	return []byte(check.ReadFile(t, filepath.Join("testdata", name)))
}

// compareWithText reads a file that testdata/make.py made, and compares it with the .txt file beside it.
func compareWithText(t *testing.T, r Reader, name string) {
	t.Helper()
	data, golden := fixture(t, name), filepath.Join("testdata", name+".txt")
	check.Equal(t, Is("no extension", data), true, name)
	part, err := r.Read(t.Context(), data, roomy)
	check.Must(t, err)
	if *update {
		check.Must(t, os.WriteFile(golden, []byte(part.Text+"\n"), 0o644))
	}
	check.Equal(t, part.Text+"\n", check.ReadFile(t, golden), name)
}

func TestOfficeFilesOfRealWriters(t *testing.T) {
	for name := range strings.FieldsSeq("libreoffice.docx python-docx.docx libreoffice.xlsx openpyxl.xlsx xlsxwriter.xlsx libreoffice.pptx python-pptx.pptx") {
		compareWithText(t, Reader{}, name)
	}
}

// withPart returns an Office file with one part replaced, or left out if write is nil.
func withPart(t *testing.T, data []byte, name string, write func(*zip.Writer) error) []byte {
	old, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	check.Must(t, err)
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, file := range old.File {
		if file.Name != name {
			check.Must(t, archive.Copy(file))
		} else if write != nil {
			check.Must(t, write(archive))
		}
	}
	check.Must(t, archive.Close())
	return out.Bytes()
}

func TestAFileThatCannotBeReadSaysWhy(t *testing.T) {
	const body = "word/document.xml"
	word := fixture(t, "libreoffice.docx")
	declaring := func(size uint64, content string) []byte {
		return withPart(t, word, body, func(archive *zip.Writer) error {
			part, err := archive.CreateRaw(&zip.FileHeader{Name: body, UncompressedSize64: size, CompressedSize64: uint64(len(content))})
			if err == nil {
				_, err = io.WriteString(part, content)
			}
			return err
		})
	}
	nested := strings.Repeat("<a>", 1000) + strings.Repeat("</a>", 1000)
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"locked":       {fixture(t, "locked.xlsx"), "locked with a password"},
		"old":          {fixture(t, "old.xls"), "old Office format"},
		"cut off":      {word[:len(word)/2], "damaged"},
		"no PDF":       {[]byte("%PDF-1.7"), "damaged"},
		"bomb":         {declaring(8<<30, "<document/>"), "too large once unpacked"},
		"lying bomb":   {declaring(20, "<document>"+strings.Repeat(" ", 1<<20)+"</document>"), "damaged"},
		"deep":         {declaring(uint64(len(nested)), nested), "damaged"},
		"missing part": {withPart(t, fixture(t, "libreoffice.xlsx"), "xl/worksheets/sheet1.xml", nil), "damaged"},
		"plain zip":    {withPart(t, word, "_rels/.rels", nil), "no Word, Excel or PowerPoint document"},
		"oversized":    {make([]byte, MaxFileBytes+1), "over the limit of 100 MiB"},
	} {
		_, err := Reader{}.Read(t.Context(), c.data, roomy)
		check.ErrorContains(t, err, c.want, name)
	}
}

func TestWhatCountsAsADocument(t *testing.T) {
	for file, want := range map[[2]string]bool{
		{"bill", "%PDF-1.4"}: true, {"BILL.PDF", "\r\n%PDF-1.4"}: true, {"a.DOCX", "PK\x03\x04"}: true, {"a.xlsx", "\x00\x00\x00"}: true,
		{"notes.md", "A file starts with %PDF-"}: false, {"error.pdf", "<html>"}: false, {"a.zip", "PK\x03\x04"}: false, {"empty.docx", ""}: false,
	} {
		check.Equal(t, Is(file[0], []byte(file[1])), want, fmt.Sprintf("%q", file))
	}
}
