package toolkit

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"chela/internal/base/secret"
	"chela/internal/testkit/check"
)

func TestCutAlwaysFits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "汉", "🙂", "\n", "a longer run of words "}
	for range 5000 {
		var text strings.Builder
		for range random.IntN(300) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		limits := Limits{Bytes: 1 + random.IntN(900), Lines: 1 + random.IntN(40)}
		if limits.Fits(text.String()) {
			continue
		}
		if cut := limits.Cut(text.String(), " See the file."); !limits.Fits(cut) || !utf8.ValidString(cut) || cut == "" || strings.Contains(cut, "... -") {
			t.Fatalf("%+v: %q", limits, cut)
		}
	}
}

func TestMaskReaderFindsSecretsAcrossPieces(t *testing.T) {
	secrets := &secret.Set{}
	secrets.Add("sk-0123456789")
	text := strings.Repeat("sk-0123456789 and ", 9000)
	got, err := io.ReadAll(MaskReader(iotest.OneByteReader(strings.NewReader(text)), secrets))
	if err != nil || string(got) != secrets.Mask(text) {
		t.Errorf("the stream differs from masking it whole: %v", err)
	}
}

func TestSpillsDoNotPileUp(t *testing.T) {
	dir := t.TempDir()
	for i := range maxFolderFiles + 20 {
		check.Must(t, os.WriteFile(filepath.Join(dir, spillPrefix+strconv.Itoa(i)), nil, 0o600))
	}
	NewSpill(dir).Close()
	entries, _ := os.ReadDir(dir)
	check.Equal(t, len(entries), maxFolderFiles, "files")
	for _, entry := range entries {
		check.Must(t, os.Chtimes(filepath.Join(dir, entry.Name()), time.Time{}, time.Now().Add(-2*maxSpillAge)))
	}
	NewSpill(dir).Close()
	if entries, _ = os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("%d files after they aged", len(entries))
	}
	broken := NewSpill(filepath.Join(dir, entries[0].Name(), "x"))
	if broken.Add([]byte("x")); !strings.Contains(broken.Hint(), "could not be saved") {
		t.Error(broken.Hint())
	}
}

func TestKeptFilesDoNotPileUp(t *testing.T) {
	dir := t.TempDir()
	for range maxFolderFiles + 5 {
		if path, err := SaveBinary(dir, ".wav", []byte("sound")); err != nil || filepath.Ext(path) != ".wav" {
			t.Fatalf("%q, %v", path, err)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != maxFolderFiles {
		t.Errorf("%d files", len(entries))
	}
}
