package console_test

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
)

// A shape is a JSON type: a kind, with an object's fields or the element of a list or map.
type shape struct {
	Kind    string
	Fields  map[string]*shape
	Element *shape
}

// The console declares only what it uses, so wire.d.ts may leave a field out. Each that
// it does declare must be there in Go, under that name and of that kind.
func TestDeclaredTypesAreThoseOfPackageWire(t *testing.T) {
	t.Parallel()
	compiler := filepath.Join(testenv.Root(), ".ci", "node_modules", "typescript")
	if _, err := os.Stat(compiler); err != nil {
		testenv.Missing(t, "TypeScript is not installed: run `npm ci --prefix .ci`")
	}
	var declared map[string][2]*shape
	if err := json.Unmarshal(output(t, testenv.Program(t, "node", "nodejs"), "testdata/shapes.cjs", compiler, "wire.d.ts"), &declared); err != nil || len(declared) < 40 {
		t.Fatalf("read %d routes: %v", len(declared), err)
	}
	routes := goRoutes(t)
	for name, shapes := range declared {
		if routes[name] == nil {
			t.Errorf("Go has no route %s", name)
			continue
		}
		compare(t, name+" takes ", shapes[0], routes[name].At(0))
		compare(t, name+" gives ", shapes[1], routes[name].At(1))
	}
}

func output(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", program, err)
	}
	return out
}

// goRoutes gives the input and output types of each wire.Route, by its name.
func goRoutes(t *testing.T) map[string]*types.TypeList {
	const path = "example.com/yett/internal/wire"
	export, fset := strings.TrimSpace(string(output(t, "go", "list", "-export", "-f", "{{.Export}}", path))), token.NewFileSet()
	pkg, err := importer.ForCompiler(fset, "gc", func(string) (io.ReadCloser, error) { return os.Open(export) }).Import(path)
	if err != nil {
		t.Fatal(err)
	}
	routes := map[string]*types.TypeList{}
	files, _ := filepath.Glob("../../wire/*.go")
	for _, name := range files {
		file, err := parser.ParseFile(fset, name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || pkg.Scope().Lookup(spec.Names[0].Name) == nil {
				continue
			}
			if route, ok := pkg.Scope().Lookup(spec.Names[0].Name).Type().(*types.Named); ok && route.Obj().Name() == "Route" {
				name, _ := strconv.Unquote(spec.Values[0].(*ast.CompositeLit).Elts[0].(*ast.BasicLit).Value)
				routes[name] = route.TypeArgs()
			}
		}
	}
	return routes
}

func compare(t *testing.T, path string, declared *shape, actual types.Type) {
	if pointer, ok := actual.(*types.Pointer); ok {
		actual = pointer.Elem()
	}
	kind, element := kindOf(actual)
	switch {
	case declared.Kind == "any" || kind == "any":
	case declared.Kind != kind:
		t.Errorf("%s is declared as %s, and is %s", path, declared.Kind, actual)
	case element != nil && declared.Element != nil:
		compare(t, path+"[]", declared.Element, element)
	case element == nil && kind == "object":
		fields := fieldsOf(actual)
		for name, field := range declared.Fields {
			if fields[name] == nil {
				t.Errorf("%s.%s is not in %s", path, name, actual)
				continue
			}
			compare(t, path+"."+name, field, fields[name])
		}
	}
}

func kindOf(typ types.Type) (kind string, element types.Type) {
	switch typ.String() {
	case "time.Time", "[]byte":
		return "string", nil
	case "encoding/json.RawMessage":
		return "any", nil
	}
	switch under := typ.Underlying().(type) {
	case *types.Basic:
		if under.Info()&types.IsNumeric != 0 {
			return "number", nil
		}
		return strings.Replace(under.Name(), "bool", "boolean", 1), nil
	case *types.Slice:
		return "list", under.Elem()
	case *types.Array:
		return "list", under.Elem()
	case *types.Map:
		return "object", under.Elem()
	case *types.Struct:
		return "object", nil
	}
	return "any", nil
}

// fieldsOf gives a struct's fields by their JSON names, with those of what it embeds.
func fieldsOf(typ types.Type) map[string]types.Type {
	if pointer, ok := typ.(*types.Pointer); ok {
		typ = pointer.Elem()
	}
	own, all, s := map[string]types.Type{}, map[string]types.Type{}, typ.Underlying().(*types.Struct)
	for i := range s.NumFields() {
		field := s.Field(i)
		if name, _, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("json"), ","); name == "" && field.Embedded() {
			maps.Copy(all, fieldsOf(field.Type()))
		} else {
			own[cmp.Or(name, field.Name())] = field.Type()
		}
	}
	maps.Copy(all, own)
	return all
}
