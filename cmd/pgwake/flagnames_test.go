package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const moduleRoot = "../.."

// anyAPIName matches what a message might mean as a name in the Go API.
var anyAPIName = regexp.MustCompile(`\b(Options|Selection|Stream|pgwake|\w+Request|\w*Report)\.[A-Z]\w*`)

// library parses the module's Go files outside the command, tests and tools, by path.
func library(t *testing.T) map[string]*ast.File {
	files := map[string]*ast.File{}
	require.NoError(t, filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(moduleRoot, path)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (slices.Contains([]string{"cmd", "tests", "tools"}, name) || name != "." && name[0] == '.'):
			return filepath.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files[name], err = parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		}
		return err
	}))
	require.Contains(t, files, "options.go")
	return files
}

func literals(file *ast.File) (texts []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value)
			texts = append(texts, text)
		}
		return true
	})
	return texts
}

// commandLine returns the names of all commands and of all their flags.
func commandLine() (commands, flags []string) {
	root := new(app).root()
	for _, command := range append(root.Commands(), root) {
		commands = append(commands, command.Name())
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag.Name) })
	}
	return commands, flags
}

func TestLibraryNamesNoFlags(t *testing.T) {
	commands, flags := commandLine()
	command := "(" + strings.Join(commands, "|") + ")"
	forbidden := regexp.MustCompile(`--(` + strings.Join(flags, "|") + `)($|[^\w-])|PGWAKE_|pgwake ` + command + `\b|` + "`" + command + "`")
	// A fix may quote another program's command line.
	otherProgram := regexp.MustCompile("`az [^`]*`")
	// The catalog stores each rule behind such a prefix, which no message shows.
	storedPrefix := regexp.MustCompile(`^--[a-z-]+ $`)
	for path, file := range library(t) {
		for _, text := range literals(file) {
			if path == "catalog/selection.go" && storedPrefix.MatchString(text) {
				continue
			}
			assert.Empty(t, forbidden.FindString(otherProgram.ReplaceAllString(text, "")), "%s: %q", path, text)
		}
	}
}

func TestEveryAPINameInAMessageIsTranslated(t *testing.T) {
	for path, file := range library(t) {
		for _, text := range literals(file) {
			assert.Empty(t, anyAPIName.FindString(asFlags(text)), "%s: %q", path, text)
		}
	}
}

// declared returns the library's exported names as messages spell them:
// Type.Field, Type.Method, and pgwake.Function.
func declared(t *testing.T) map[string]bool {
	names := map[string]bool{}
	for path, file := range library(t) {
		if strings.Contains(path, "internal/") {
			continue
		}
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				owner := file.Name.Name
				if node.Recv != nil {
					owner = strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*")
				}
				names[owner+"."+node.Name.Name] = true
			case *ast.TypeSpec:
				// Other packages have Options too, but messages mean the root's.
				if fields, ok := node.Type.(*ast.StructType); ok && (node.Name.Name != "Options" || file.Name.Name == "pgwake") {
					for _, field := range fields.Fields.List {
						for _, name := range field.Names {
							names[node.Name.Name+"."+name.Name] = true
						}
					}
				}
			}
			return true
		})
	}
	return names
}

func TestFlagNamesExistOnBothSides(t *testing.T) {
	api := declared(t)
	_, flags := commandLine()
	for key, wording := range flagNames {
		names := anyAPIName.FindAllString(key, -1)
		assert.NotEmpty(t, names, key)
		for _, name := range names {
			assert.True(t, api[name], "%s is not in the API", name)
		}
		for _, flag := range regexp.MustCompile(`--([\w-]+)`).FindAllStringSubmatch(wording, -1) {
			assert.Contains(t, flags, flag[1])
		}
	}
}

func TestAsFlags(t *testing.T) {
	for text, want := range map[string]string{
		"give it its own Options.Name and Options.StateDir. Only if":  "give it its own --name and --state. Only if",
		"(Options.FailOnGap); start with Options.FailOnGap off":       "(--on-gap fail); start with --on-gap heal",
		"run `Stream.Sync` or Stream.RunScheduled":                    "run `pgwake sync` or --schedule",
		"Stream.Migrate to xmin, or Stream.Migrate today":             "pgwake migrate --to xmin, or migrate today",
		"Selection.Tables a Selection.Tables b is missing":            "--table a --table b is missing",
		`{"fix":"Options.Reset helps\nOptions.Mode or Options.Name"}`: `{"fix":"--reset helps\n--mode or --name"}`,
		"Selection.Tables Options.Name matches no table":              "--table Options.Name matches no table",
	} {
		assert.Equal(t, want, asFlags(text))
	}
	for _, usersOwn := range []string{
		"table Options.Name is not being captured", `public."Options.Name"`, `{"name":"Options.Name"}`, "public.Options.Name",
		"Options.Name.id", "Options.Names", "MyOptions.Name", "/srv/Options.Name", "x = 'Options.Name'", "Options.Name  logical  3",
	} {
		assert.Equal(t, usersOwn, asFlags(usersOwn))
	}
}
