package launch

import (
	"io/fs"
	"path/filepath"
	"strings"
)

// The patterns of what every agent sees.
const (
	systemFolders = `/usr /bin /sbin /lib /lib32 /lib64 /nix/store /gnu/store /sys/devices/system/cpu`

	// Nothing here is a place for a password, as gitconfig, npmrc, pip.conf and profile.d are.
	systemSettings = `/etc/alternatives /etc/ld.so.cache /etc/ld-musl-*.path /etc/localtime /etc/os-release /etc/group
		/etc/nsswitch.conf /etc/hosts /etc/resolv.conf /etc/services /etc/protocols /etc/mime.types /etc/fonts /etc/terminfo
		/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates/extracted /etc/crypto-policies
		/etc/pki/ca-trust/extracted /etc/pki/java /etc/pki/tls/cert.pem /etc/pki/tls/certs/ca-bundle.crt /etc/pki/tls/openssl.cnf
		/etc/java /etc/java-* /etc/maven/m2.conf /etc/maven/logging /etc/python3.*
		/usr/local/etc/ca-certificates /usr/local/etc/openssl*/cert.pem`

	// Under /usr, these hold projects, settings and data rather than programs.
	notSystem = `/usr/src /usr/etc /usr/local/src /usr/local/etc /usr/local/var`
)

// systemFiles lists the settings that programs need, and what must be hidden in them and in the system's folders.
// That includes each setting that not everyone may read, which a bridge run by root could.
func systemFiles() (settings, hidden []string) {
	settings = glob("/", systemSettings)
	for _, top := range settings {
		top, _ = filepath.EvalSymlinks(top)
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type() != fs.ModeSymlink {
				if info, err := entry.Info(); err == nil && info.Mode()&0o004 == 0 {
					hidden = append(hidden, path)
				}
			}
			return nil
		})
	}
	return settings, append(hidden, strings.Fields(notSystem)...)
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// glob returns what exists in dir of the patterns, which are separated by spaces.
func glob(dir, patterns string) (paths []string) {
	for pattern := range strings.FieldsSeq(patterns) {
		matches, _ := filepath.Glob(filepath.Join(globEscaper.Replace(dir), pattern))
		paths = append(paths, matches...)
	}
	return paths
}
