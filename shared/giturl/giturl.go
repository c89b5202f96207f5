// Package giturl reads the URLs of git repositories, and matches them against the prefixes that an operator allows.
//
// A URL that matches is never used as it was written. [Match] spells it anew, from the prefix and the plain
// names that follow it, so whoever wrote it chooses no transport, user, host or port.
package giturl

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// URL is a repository's address or a prefix of such, in normal form. It holds no password.
type URL struct {
	scheme, user, host string
	port               string // "" for the scheme's default
	// short is what comes between host and path in ssh's short form: ":", or ":/" for a path from the root.
	short string
	path  []string
}

var defaultPorts = map[string]string{"https": "443", "http": "80", "ssh": "22"}

var plainAuthority = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\w[\w.+-]*)?@(\w[\w.-]*|\[[0-9a-f:.]+\])$`)
})

// Is reports whether text is meant as a URL, rather than as a path or a name.
func Is(text string) bool {
	first, _, _ := strings.Cut(text, "/")
	host, _, hasColon := strings.Cut(first, ":")
	return hasColon && (strings.HasPrefix(text[len(host):], "://") || strings.ContainsAny(host, "@."))
}

// Parse reads an https, http or ssh URL, the last also as user@host:path. It drops a password, and with http
// the user too, who may be a token. Its errors quote nothing of the text.
func Parse(text string) (URL, error) {
	u, _, err := parse(text)
	return u, err
}

// ParsePrefix is [Parse] for a URL that others will see, and so refuses one that has a credential.
func ParsePrefix(text string) (URL, error) {
	u, credential, err := parse(text)
	if credential {
		return URL{}, errors.New("it has a user or a password, which belong in git's credential helper")
	}
	return u, err
}

func parse(text string) (u URL, credential bool, err error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		authority, path, found := strings.Cut(text, ":")
		if !found || strings.Contains(authority, "/") {
			return URL{}, false, errors.New("it is no URL")
		}
		u.short, text = ":", "ssh://"+authority+"/"+path
		if strings.HasPrefix(path, "/") {
			u.short = ":/"
		}
	}
	parsed, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, "?#") {
		return URL{}, false, errors.New("it is no plain URL")
	}
	u.scheme, u.port = parsed.Scheme, parsed.Port()
	u.host = strings.ToLower(strings.TrimSuffix(parsed.Host, ":"+u.port))
	if u.port == defaultPorts[u.scheme] {
		u.port = ""
	}
	if credential = parsed.User != nil; u.scheme == "ssh" {
		u.user = parsed.User.Username()
		_, credential = parsed.User.Password()
	}
	// The path is taken as it was written, since servers differ in what they decode.
	_, path, _ := strings.Cut(text[strings.Index(text, "://")+len("://"):], "/")
	u.path = strings.FieldsFunc(strings.TrimSuffix(strings.TrimRight(path, "/"), ".git"), func(r rune) bool { return r == '/' })
	switch {
	case defaultPorts[u.scheme] == "":
		return URL{}, false, errors.New("its transport is not https, http or ssh")
	case !plainAuthority().MatchString(u.user + "@" + u.host):
		return URL{}, credential, errors.New("its host or user is no plain name")
	case slices.ContainsFunc(u.path, isOdd):
		return URL{}, credential, errors.New("its path has a part that is no plain name")
	}
	return u, credential, nil
}

// isOdd is true of a part of a path that git, a shell or a server might take for more than a name.
func isOdd(name string) bool {
	name = strings.ReplaceAll(name, "%20", " ")
	return name[0] == '-' || strings.Trim(name, ". ") == "" || strings.ContainsFunc(name, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.~+ ", r)
	})
}

// String spells the URL for git, with no .git at its end.
func (u URL) String() string {
	authority := u.host
	if u.user != "" {
		authority = u.user + "@" + authority
	}
	if u.port != "" {
		authority += ":" + u.port
	}
	if u.short != "" {
		return authority + u.short + strings.Join(u.path, "/")
	}
	return u.scheme + "://" + authority + "/" + strings.Join(u.path, "/")
}

// Match returns a repository's URL in the form of a prefix that holds it. A prefix holds whole names on its
// own host, by ssh and by http alike. One with the repository's own transport is preferred.
func Match(prefixes []URL, repository URL) (matched URL, found bool) {
	for _, prefix := range prefixes {
		// A server's port for ssh says nothing of its port for http.
		samePort := prefix.port == repository.port || (prefix.scheme == "ssh") != (repository.scheme == "ssh")
		start := repository.path[:min(len(prefix.path), len(repository.path))]
		if prefix.host != repository.host || !samePort || !slices.Equal(prefix.path, start) || len(repository.path) == 0 {
			continue
		}
		if !found || prefix.scheme == repository.scheme && matched.scheme != repository.scheme {
			matched, found = prefix, true
			matched.path = repository.path
		}
	}
	return matched, found
}

// Prefixes returns those of the texts that are URLs.
func Prefixes(texts []string) (prefixes []URL) {
	for _, text := range texts {
		if prefix, err := Parse(text); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
