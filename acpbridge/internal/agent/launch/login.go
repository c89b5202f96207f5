package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
)

// loginMark says that a login into the bridge's folder was completed. The login
// itself cannot tell: on macOS it is in the keychain.
const loginMark = ".completed"

func (l *Launcher) loginDir() string {
	return filepath.Join(l.cfg.StateDir, "logins", l.cfg.Profile.Name)
}

// Login runs the agent's own login command, with args added, so that the login
// lands in a folder of the bridge. Adapters started afterwards use it instead of the
// operator's own, which is left as it is.
func (l *Launcher) Login(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	dir := l.loginDir()
	signIn, ok := l.cfg.Profile.Login(dir)
	if !ok {
		return errors.New("the bridge cannot log a custom agent in; use the agent's own command, and share its folder with ACP_CONFINE_WRITE")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot make the login folder: %w; check STATE_DIR", err)
	}
	env := l.baseEnv()
	for _, name := range []string{"TERM", "COLORTERM", "BROWSER", "NO_BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY",
		"XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "SSH_CONNECTION", "SSH_TTY"} {
		if value := l.env[name]; value != "" {
			env[name] = value
		}
	}
	maps.Copy(env, signIn.Env)

	// ACP_COMMAND may be `npx some-package acp`: all but the words that choose ACP stay.
	argv := l.Command()
	if words := l.cfg.Profile.Command[1:]; len(words) > 0 {
		argv = slices.DeleteFunc(argv, func(word string) bool { return slices.Contains(words, word) })
	}
	cmd := exec.CommandContext(ctx, argv[0], slices.Concat(argv[1:], signIn.Args, args)...)
	cmd.Dir, cmd.Env = dir, formatEnviron(env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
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
