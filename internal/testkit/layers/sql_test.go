package layers

import (
	"slices"
	"strings"
	"testing"
)

// Three packages have a database of their own: memory's search index, undo's copies, and the OpenClaw files that migrate reads.
func TestOnlyTheStoreUsesSQL(t *testing.T) {
	allowed := []string{"chela/internal/tools/memory", "chela/internal/host/undo", "chela/internal/admin/migrate"}
	for path, imports := range linked(t) {
		if !strings.HasPrefix(path, "chela/") || strings.HasPrefix(path, "chela/internal/store") || slices.Contains(allowed, path) {
			continue
		}
		for _, imported := range imports {
			if strings.HasPrefix(imported, "database/sql") || strings.HasPrefix(imported, "modernc.org/") {
				t.Errorf("%s imports %s", path, imported)
			}
		}
	}
}
