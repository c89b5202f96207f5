package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
)

// loginMark says that a login into the bridge's folder was completed. The login
// itself cannot tell: on macOS it is in the keychain.
const loginMark = ".completed"

// desktopVariables let a login command use the operator's terminal and browser.
var desktopVariables = []string{"TERM", "COLORTERM", "BROWSER", "NO_BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY",
	"XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "SSH_CONNECTION", "SSH_TTY"}

func (l *Launcher) loginDir() string {
	return filepath.Join(l.cfg.StateDir, "logins", l.cfg.Profile.Name)
}

// Login runs the agent's own login command, with args added, so that the login
// lands in a folder of the bridge. Adapters started afterwards use it instead of the
// operator's own, which is left as it is.
func (l *Launcher) Login(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	dir, signIn := l.loginDir(), l.cfg.Profile.SignIn
	if signIn == nil {
		return errors.New("the bridge cannot log a custom agent in; use the agent's own command, and share its folder with ACP_CONFINE_WRITE")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot make the login folder: %w; check STATE_DIR", err)
	}
	env := l.env.allowed(slices.Concat(l.cfg.PassEnv, desktopVariables))
	for name, folder := range signIn.Folders {
		env[name] = filepath.Join(dir, folder)
	}

	// ACP_COMMAND may be `npx some-package acp`: all but the words that choose ACP stay.
	argv := slices.DeleteFunc(slices.Clone(l.argv), func(word string) bool { return slices.Contains(l.cfg.Profile.Command[1:], word) })
	cmd := exec.CommandContext(ctx, argv[0], slices.Concat(argv[1:], signIn.Args, args)...)
	cmd.Dir, cmd.Env = dir, env.list()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	if err := runInterruptibly(cmd); err != nil {
		return fmt.Errorf("%s's login did not finish (%w); the bridge goes on using what it used before", l.cfg.Profile.Title, err)
	}
	if signIn.Move != "" {
		shared := filepath.Join(dir, profile.SharedDir)
		if err := errors.Join(os.MkdirAll(shared, 0o700), os.Rename(filepath.Join(dir, signIn.Move), filepath.Join(shared, signIn.Move))); err != nil {
			return fmt.Errorf("%s's login command left no login: %w", l.cfg.Profile.Title, err)
		}
	}
	return os.WriteFile(filepath.Join(dir, loginMark), nil, 0o600)
}

// ForgetLogin makes adapters use the operator's own login again.
func (l *Launcher) ForgetLogin() error { return os.RemoveAll(l.loginDir()) }
