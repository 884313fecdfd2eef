package pgwake_test

import (
	"bytes"
	"encoding/json"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/pgwake/pgwake"

// listedPackage is a package as `go list` describes it.
type listedPackage struct {
	ImportPath, Name, Export string
	Imports                  []string
}

func goList(t *testing.T, args ...string) (packages []listedPackage) {
	command := exec.CommandContext(t.Context(), "go", append([]string{"list", "-json=ImportPath,Name,Export,Imports"}, args...)...)
	command.Stderr = t.Output()
	output, err := command.Output()
	require.NoError(t, err)
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var listed listedPackage
		require.NoError(t, decoder.Decode(&listed))
		packages = append(packages, listed)
	}
	require.NotEmpty(t, packages)
	return packages
}

func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

func isInternal(path string) bool {
	return within(path, module) && slices.Contains(strings.Split(path, "/"), "internal")
}

func TestCommandUsesOnlyThePublicAPI(t *testing.T) {
	allowed := []string{"", "/catalog", "/detect", "/event", "/parse", "/sinks", "/sinks/format", "/sinks/registry", "/status"}
	for _, listed := range goList(t, "./cmd/...") {
		for _, path := range listed.Imports {
			if within(path, module) && !within(path, module+"/cmd") {
				assert.Contains(t, allowed, strings.TrimPrefix(path, module), "%s imports %s", listed.ImportPath, path)
			}
		}
	}
}

func TestNoExportedSignatureNamesAnInternalType(t *testing.T) {
	var public []string
	for _, listed := range goList(t, "./...") {
		path := listed.ImportPath
		if listed.Name != "main" && !isInternal(path) && !within(path, module+"/tests") && !within(path, module+"/tools") {
			public = append(public, path)
		}
	}
	exports := map[string]string{}
	for _, listed := range goList(t, append([]string{"-export", "-deps"}, public...)...) {
		exports[listed.ImportPath] = listed.Export
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range public {
		pkg, err := compiled.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				walk := typeWalk{pkg: pkg, seen: map[types.Type]bool{}}
				walk.visit(object.Type())
				assert.Empty(t, walk.internal, "%s.%s", path, name)
			}
		}
	}
}

// typeWalk finds the internal types that a user of pkg would meet in a type.
type typeWalk struct {
	pkg      *types.Package
	seen     map[types.Type]bool
	internal []string
}

func (w *typeWalk) visit(t types.Type) {
	if w.seen[t] {
		return
	}
	w.seen[t] = true
	switch t := t.(type) {
	case *types.Alias:
		w.visit(t.Rhs())
	case *types.Named:
		w.visitNamed(t)
	case *types.Map:
		w.visit(t.Key())
		w.visit(t.Elem())
	case interface{ Elem() types.Type }:
		w.visit(t.Elem())
	case *types.Signature:
		for _, v := range slices.Concat(slices.Collect(t.Params().Variables()), slices.Collect(t.Results().Variables())) {
			w.visit(v.Type())
		}
	case *types.Struct:
		for field := range t.Fields() {
			// An embedded type's exported fields and methods are promoted, whatever its own name.
			if field.Exported() || field.Embedded() {
				w.visit(field.Type())
			}
		}
	case *types.Interface:
		for method := range t.Methods() {
			w.visit(method.Type())
		}
	case *types.TypeParam:
		w.visit(t.Constraint())
	}
}

func (w *typeWalk) visitNamed(t *types.Named) {
	for argument := range t.TypeArgs().Types() {
		w.visit(argument)
	}
	switch owner := t.Obj().Pkg(); {
	case owner != nil && isInternal(owner.Path()):
		w.internal = append(w.internal, t.String())
	case owner == w.pkg: // another package's types have their own turn
		w.visit(t.Underlying())
		for method := range t.Methods() {
			if method.Exported() {
				w.visit(method.Type())
			}
		}
	}
}
