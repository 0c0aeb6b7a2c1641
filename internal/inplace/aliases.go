package inplace

import (
	"path/filepath"
	"slices"
)

// Aliases finds the names that lead to the same path as another of them, and gives that other for
// each. A file's own name is kept before a link's, which may lack the suffix that says how to decode
// it. Hard links are paths of their own.
func Aliases(tree Tree, names []string) map[string]string {
	type resolved struct {
		name, path string
		// directCount is how many of the last segments of name are not links.
		directCount int
	}
	var files []resolved
	for _, name := range names {
		if path, err := filepath.EvalSymlinks(tree.Path(name)); err == nil { // its task reports an error
			files = append(files, resolved{name: name, path: path, directCount: countCommonSuffix(name, path)})
		}
	}
	slices.SortStableFunc(files, func(a, b resolved) int { return b.directCount - a.directCount })
	kept, aliases := map[string]string{}, map[string]string{}
	for _, file := range files {
		if other, taken := kept[file.path]; taken {
			aliases[file.name] = other
		} else {
			kept[file.path] = file.name
		}
	}
	return aliases
}

// countCommonSuffix returns how many last segments two paths share.
func countCommonSuffix(a, b string) (count int) {
	for a != filepath.Dir(a) && filepath.Base(a) == filepath.Base(b) {
		a, b = filepath.Dir(a), filepath.Dir(b)
		count++
	}
	return count
}
