// Package style holds the checks of this repository's source that golangci-lint has no linter for.
package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// hiddenEffects returns the init statements of ifs and switches that do anything but declare variables.
func hiddenEffects(file *ast.File) (found []ast.Stmt) {
	for node := range ast.Preorder(file) {
		var header ast.Stmt
		switch node := node.(type) {
		case *ast.IfStmt:
			header = node.Init
		case *ast.SwitchStmt:
			header = node.Init
		case *ast.TypeSwitchStmt:
			header = node.Init
		}
		assignment, assigns := header.(*ast.AssignStmt)
		declares := assigns && assignment.Tok == token.DEFINE
		if header != nil && !declares {
			found = append(found, header)
		}
	}
	return found
}

func TestHiddenEffects(t *testing.T) {
	for statement, want := range map[string]int{
		"if err := f(); err != nil {}": 0,
		"if ok {}":                     0,
		"if err = f(); err != nil {}":  1,
		"if ok {} else if n++; ok {}":  1,
		"switch n += 2; n {}":          1,
		"switch f(); v.(type) {}":      1,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func f() {"+statement+"}", 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(hiddenEffects(file)); got != want {
			t.Errorf("%s: found %d, want %d", statement, got, want)
		}
	}
}

func TestNoHeaderHidesASideEffect(t *testing.T) {
	const root = "../../.."
	files := token.NewFileSet()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		if entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || slices.Contains([]string{"testdata", "vendor"}, entry.Name())) {
			return fs.SkipDir
		}
		if filepath.Ext(path) != ".go" {
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil || ast.IsGenerated(file) {
			return err
		}
		for _, statement := range hiddenEffects(file) {
			t.Errorf("%s: put this statement on its own line, before the if or switch", files.Position(statement.Pos()))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
