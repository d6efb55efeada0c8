// Command typecheck checks that the module's packages would compile for other systems.
// It generates no code and skips the function bodies of dependencies, so it takes seconds where a
// cross build with a cold cache takes minutes.
//
//	go run ./scripts/typecheck darwin/arm64 windows/amd64
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// listed is what `go list` says of a package.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	Module          struct{ Main bool }
}

type importer func(path string) *types.Package

func (find importer) Import(path string) (*types.Package, error) {
	if pkg := find(path); pkg != nil {
		return pkg, nil
	}
	return nil, errors.New("go list did not name it")
}

func main() {
	for _, target := range os.Args[1:] {
		if err := check(target); err != nil {
			fmt.Fprintf(os.Stderr, "%s:\n%v\n", target, err)
			os.Exit(1)
		}
	}
}

func check(target string) error {
	system, arch, _ := strings.Cut(target, "/")
	list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,Module", "./...")
	list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	out, err := list.Output()
	if err != nil {
		return err
	}
	var problems []error
	positions, checked := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}
	for packages := json.NewDecoder(bytes.NewReader(out)); packages.More(); { // each comes after its imports
		var pkg listed
		if err := packages.Decode(&pkg); err != nil {
			return err
		}
		if checked[pkg.ImportPath] != nil {
			continue
		}
		var files []*ast.File
		for _, name := range pkg.GoFiles {
			file, err := parser.ParseFile(positions, filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			files = append(files, file)
		}
		config := types.Config{
			IgnoreFuncBodies: !pkg.Module.Main,
			Sizes:            types.SizesFor("gc", arch),
			Importer:         importer(func(path string) *types.Package { return checked[cmp.Or(pkg.ImportMap[path], path)] }),
			Error:            func(err error) { problems = append(problems, err) },
		}
		checked[pkg.ImportPath], _ = config.Check(pkg.ImportPath, positions, files, nil) // Error has heard of each
	}
	return errors.Join(problems...)
}
