package launch

import (
	"net/netip"
	"path/filepath"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/seatbelt"
)

// useSeatbelt returns a wrapper that allows what the layout shows. Seatbelt cannot put one
// file in the place of another, so such a path is refused, and the agent is led to the
// real one: to its login by a link, and to its temporary folder by variables.
func (s *Sandbox) useSeatbelt() ([]string, error) {
	address, err := netip.ParseAddrPort(s.address)
	if err != nil {
		return nil, err
	}
	policy := seatbeltPolicy(s.layout)
	policy.Port, policy.OpenNetwork = address.Port(), !s.launcher.sealed()
	for _, login := range s.setup.Logins {
		rule := seatbelt.Rule{Access: seatbelt.Write}
		if s.setup.ReadOnly {
			rule.Access = seatbelt.Read
		}
		if rule.Path, err = filepath.EvalSymlinks(login); err != nil {
			return nil, err
		}
		policy.Rules = append(policy.Rules, rule)
	}
	temp := filepath.Join(s.private, tempFolder)
	s.env["TMPDIR"], s.env["CLAUDE_CODE_TMPDIR"] = temp, temp
	return policy.Wrapper(), nil
}

// seatbeltPolicy allows the files that a layout shows, and no network.
func seatbeltPolicy(layout *bwrap.Layout) (policy seatbelt.Policy) {
	for _, path := range layout.Paths() {
		rule := seatbelt.Rule{Path: path}
		if layout.Writable(path) {
			rule.Access = seatbelt.Write
		} else if layout.Readable(path) {
			rule.Access = seatbelt.Read
		}
		policy.Rules = append(policy.Rules, rule)
	}
	return policy
}
