package api

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

var public = regexp.MustCompile(`^github.com/pi-loop/pi-loop/`)
var private = regexp.MustCompile(`^github.com/pi-loop/pi-loop/(api|bench|cmd|e2e|examples|internal)\b`)

func TestGo(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}", "../...").Output()
	check(t, err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var lines []string
	for path := range compiled {
		if !public.MatchString(path) || private.MatchString(path) {
			continue
		}
		pkg, err := packages.Import(path)
		check(t, err)
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				for _, fact := range facts(pkg.Scope().Lookup(name)) {
					lines = append(lines, public.ReplaceAllString(path, "")+"."+name+fact)
				}
			}
		}
	}
	compare(t, "go.txt", lines)
}

func facts(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %s", spell(object.Type()), object.Val())}
	case *types.Var:
		return []string{" var " + spell(object.Type())}
	case *types.TypeName:
		return typeFacts(object.Type())
	}
	return []string{" " + spell(object.Type())}
}

// typeFacts gives an interface one line, because a method that is added to it breaks those who implement it.
func typeFacts(t types.Type) (lines []string) {
	switch under := t.Underlying().(type) {
	case *types.Interface:
		var methods []string
		for m := range under.Methods() {
			methods = append(methods, m.Name()+strings.TrimPrefix(spell(m.Type()), "func"))
		}
		return []string{" interface { " + strings.Join(methods, "; ") + " }"}
	case *types.Struct:
		lines = []string{" struct"}
		for i := range under.NumFields() {
			if field := under.Field(i); field.Exported() {
				stored, _, _ := strings.Cut(reflect.StructTag(under.Tag(i)).Get("json"), ",")
				lines = append(lines, strings.TrimSuffix(fmt.Sprintf(".%s %s json:%s", field.Name(), spell(field.Type()), stored), " json:"))
			}
		}
	default:
		lines = []string{" type " + spell(under)}
	}
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if m.Obj().Exported() {
			lines = append(lines, "."+m.Obj().Name()+strings.TrimPrefix(spell(m.Type()), "func"))
		}
	}
	return lines
}

var parameterName = regexp.MustCompile(`(\(|, )\w+ (\S)`)

// spell leaves out the names of parameters, which no caller depends on.
func spell(t types.Type) string {
	return parameterName.ReplaceAllString(types.TypeString(t, (*types.Package).Name), "$1$2")
}
