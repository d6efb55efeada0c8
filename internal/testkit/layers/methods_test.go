package layers

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// A command names its work twice: as a method to call here, and as a request for a gateway.
func TestACommandDoesTheSameWithAndWithoutAGateway(t *testing.T) {
	table, err := os.ReadFile("../../gateway/methods.go")
	if err != nil {
		t.Fatal(err)
	}
	served := map[string]string{}
	for _, m := range regexp.MustCompile(`"([\w.]+)":.*native(?:Write)?\(s\.app\.(?:Cron\(\)\.)?(\w+)\)`).FindAllStringSubmatch(string(table), -1) {
		served[m[1]] = m[2]
	}
	asking, found := regexp.MustCompile(`"([\w.]+)", \(\*\w+\.\w+\)\.(\w+)`), 0
	files, _ := filepath.Glob("../../ui/cli/*.go")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range asking.FindAllStringSubmatch(string(text), -1) {
			if found++; served[m[1]] != m[2] {
				t.Errorf("%s takes %s for %s, which the gateway answers with %q", file, m[1], m[2], served[m[1]])
			}
		}
	}
	if found == 0 {
		t.Error("no command was found to ask anything")
	}
}
