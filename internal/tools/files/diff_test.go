package files

import (
	"encoding/json"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func TestAResultHoldsWhatReallyChanged(t *testing.T) {
	r := newRig(t)
	diff := func(name string, a args) fileDiff {
		t.Helper()
		var details struct{ Diffs []fileDiff }
		check.Must(t, json.Unmarshal(r.call(name, a).Details, &details))
		return details.Diffs[0]
	}
	check.Equal(t, diff("write", args{"path": "a", "content": "cat\ncat\n", "encoding": "utf-16le"}),
		fileDiff{Path: "a", Added: 2, Hunks: "@@ -0,0 +1,2 @@\n+cat\n+cat\n"}, "a new file")
	check.Equal(t, diff("edit", args{"path": "a", "edits": []args{{"oldText": "cat", "newText": "dog", "replaceAll": true}}}),
		fileDiff{Path: "a", Added: 2, Removed: 2, Hunks: "@@ -1,2 +1,2 @@\n-cat\n-cat\n+dog\n+dog\n"}, "replaceAll")
	check.Contains(t, diff("write", args{"path": "a", "content": "--\n"}).Hunks, "-dog\n-dog\n+--\n")
	check.Equal(t, diff("write", args{"path": "a", "content": "more\n", "append": true}).Removed, 0, "lines removed by appending")
	check.Equal(t, diff("apply_patch", args{"input": "*** Begin Patch\n*** Delete File: a\n*** End Patch"}).Removed, 2, "lines of a deleted file")

	diff("write", args{"path": ".env", "content": "PASSWORD=unknown\n"})
	check.Equal(t, diff("write", args{"path": ".env", "content": ""}), fileDiff{Path: ".env", Removed: 1, LeftOut: "the file may hold keys"}, "a file of keys")
	if hunks := diff("write", args{"path": "b", "content": testKey}).Hunks; hunks == "" || strings.Contains(hunks, testKey) {
		t.Errorf("the diff of a known key is %q", hunks)
	}
	long := diff("write", args{"path": "c", "content": strings.Repeat("line\n", 50_000)})
	if long.Added != 50_000 || len(long.Hunks) > maxHunkBytes || long.LeftOut == "" {
		t.Errorf("a long change has %d lines in %d bytes, and says %q", long.Added, len(long.Hunks), long.LeftOut)
	}
}
