package dotenv

import (
	"maps"
	"slices"
)

// FromVariables is Propose for variables that come from no file.
func FromVariables(values map[string]string) []Proposal {
	f := &File{values: values}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		f.assignments = append(f.assignments, assignment{name: name})
	}
	proposals, _ := f.Propose()
	return proposals
}
