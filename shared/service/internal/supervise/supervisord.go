package supervise

import (
	"fmt"
	"strings"
)

const supervisordTemplate = `[program:%s]
command=%s --env-file %s
environment=%s
%sdirectory=/
autorestart=unexpected
; Exit code 2 is bad settings, which a restart does not mend. supervisord heeds
; exitcodes only once startsecs have passed.
exitcodes=0,2
startsecs=0
; SIGTERM goes to the service alone, which stops its own children in good order.
stopsignal=TERM
stopwaitsecs=%d
killasgroup=true
redirect_stderr=true
`

// supervisord reads a value in three steps: it cuts comments, which start at a
// ; or # after white space even inside quotes; it expands %(name)s; and it splits
// words. A command is split as by a shell, an environment with no escapes at all.
var supervisordWord = strings.NewReplacer(`%`, `%%`, `\`, `\\`, `"`, `\"`, `;`, `"";`, `#`, `""#`)

func supervisordStanza(u unit) (string, error) {
	variables := make([]string, len(u.environ))
	for i, variable := range u.environ {
		name, value, _ := strings.Cut(variable, "=")
		if strings.Contains(value, `"`) || strings.HasSuffix(value, "'") || strings.Contains(value, " ;") || strings.Contains(value, " #") {
			return "", fmt.Errorf("supervisord cannot read this value of %s, for the quote, ; or # in it: %s; run this command with another", name, value)
		}
		variables[i] = name + `="` + strings.ReplaceAll(value, "%", "%%") + `"`
	}
	user := ""
	if u.user != "" { // a supervisord that runs as root would run the agent as root
		user = "user=" + u.user + "\n"
	}
	quote := func(word string) string { return `"` + supervisordWord.Replace(word) + `"` }
	return fmt.Sprintf(supervisordTemplate, u.id, quote(u.program), quote(u.envFile),
		strings.Join(variables, ","), user, u.stopSeconds()), nil
}
