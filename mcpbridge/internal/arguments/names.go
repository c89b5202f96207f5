package arguments

import (
	"slices"
	"strings"
	"unicode"
)

// maxNameBytes is beyond any name that could be taken for a real one.
const maxNameBytes = 64

// fold drops what differs between spellings of one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// spelling returns the one of the names that a given name spells, or "".
func spelling(names []string, given string) string {
	if len(given) > maxNameBytes || strings.HasPrefix(given, "__") { // as in __model__, which a framework adds
		return ""
	}
	given = fold(given)
	for _, name := range names {
		if strings.EqualFold(name, given) {
			return name
		}
	}
	return ""
}

// resolve says how to read a given name among the real ones.
func resolve(names []string, given string, isObject bool) (how reading, meant string) {
	if name := spelling(names, given); name != "" {
		return synonym, name
	}
	if len(given) > maxNameBytes || strings.HasPrefix(given, "__") {
		return added, ""
	}
	has := func(name string) bool { return name == "" || slices.Contains(names, name) }
	for _, d := range dialects {
		if has(d.means) && has(d.only) && (d.reading != wrapper || isObject) && spelling(strings.Fields(d.names), given) != "" {
			return d.reading, d.means
		}
	}
	given = fold(given)
	for _, name := range names {
		typos := 1
		if len(name) >= 8 {
			typos = 2
		}
		if distance(given, fold(name)) <= typos || slices.Contains(neverPartOfAnother, name) && strings.Contains(given, fold(name)) {
			return unclear, name
		}
	}
	return unknown, ""
}

// distance counts the letters that were added, lost, changed or swapped with the next.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
