package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"chela/internal/config"
)

// systemd manages the gateway as a unit of the user's own systemd instance.
type systemd struct {
	env        config.Env
	unit, file string
}

func newSystemd(env config.Env, paths config.Paths) *systemd {
	dir := env["XDG_CONFIG_HOME"]
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(paths.Home, ".config")
	}
	unit := "chela-gateway" + nameSuffix(paths) + ".service"
	return &systemd{env: env, unit: unit, file: filepath.Join(dir, "systemd", "user", unit)}
}

func (d *systemd) identity() Status { return Status{Manager: "systemd", Name: d.unit, File: d.file} }

func (d *systemd) ctl(ctx context.Context, args ...string) (string, error) {
	return run(ctx, d.env, "systemctl", append([]string{"--user"}, args...)...)
}

func (d *systemd) available(ctx context.Context) error {
	_, err := d.ctl(ctx, "show", "--property=Version")
	if err == nil {
		return nil
	}
	_, notBooted := os.Stat("/run/systemd/system")
	switch {
	case notBooted == nil:
		return fmt.Errorf("%w: your user's systemd does not answer (%w). Log in as this user directly, not through su or sudo; "+
			"or run `sudo loginctl enable-linger %d` and set XDG_RUNTIME_DIR=/run/user/%[3]d", ErrNoManager, err, os.Getuid())
	case d.env["WSL_DISTRO_NAME"] != "":
		return fmt.Errorf("%w: this WSL runs without systemd. Put systemd=true under [boot] in /etc/wsl.conf and run `wsl --shutdown` in Windows, "+
			"or use `chela gateway run`", ErrNoManager)
	}
	return fmt.Errorf("%w: systemd is not running, as is usual in a container. Use `chela gateway run`, "+
		"as the container's command or under the supervisor that you have", ErrNoManager)
}

const unitFormat = `# %s
# Changes made with "systemctl --user edit %s" are kept.

[Unit]
Description=chela gateway
StartLimitIntervalSec=0

[Service]
ExecStart=%s gateway run
%sRestart=on-failure
RestartSec=5
# Status 2 is a config that cannot be used, which trying again does not mend.
RestartPreventExitStatus=2
# Only the gateway is asked to stop, so that the commands of its last runs can finish.
KillMode=mixed
TimeoutStopSec=%d
# A command that runs out of memory does not take the gateway with it.
OOMPolicy=continue

[Install]
WantedBy=default.target
`

// throughShell is the prefix for a program whose path systemd would refuse or would expand variables in.
const throughShell = `/bin/sh -c 'exec "$$@"' sh `

func (d *systemd) render(j definition) []byte {
	quote := func(text string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`).Replace(text) + `"`
	}
	command := quote(j.program)
	if strings.ContainsAny(j.program, `"'\$*?[`) {
		command = throughShell + strings.ReplaceAll(command, "$", "$$")
	}
	var variables strings.Builder
	for _, pair := range j.env.List() {
		fmt.Fprintf(&variables, "Environment=%s\n", quote(pair))
	}
	return fmt.Appendf(nil, unitFormat, marker, d.unit, command, variables.String(), j.stopSeconds)
}

func (d *systemd) program(file []byte) string {
	quoted, _ := strconv.QuotedPrefix(strings.TrimPrefix(properties(string(file))["ExecStart"], throughShell))
	path, _ := strconv.Unquote(quoted) // empty for a line that a person wrote
	return strings.NewReplacer("%%", "%", "$$", "$").Replace(path)
}

func (d *systemd) enable(ctx context.Context) error {
	// The unit is enabled by its path, since systemd may have a different XDG_CONFIG_HOME than this shell. Enabling
	// also reloads the unit.
	_, err := d.ctl(ctx, "enable", d.file)
	return err
}

func (d *systemd) remove(ctx context.Context) error {
	// The files are removed even if systemd does not answer.
	_, _ = d.ctl(ctx, "disable", d.unit)
	_ = os.Remove(filepath.Join(filepath.Dir(d.file), "default.target.wants", d.unit))
	if err := os.Remove(d.file); err != nil && !os.IsNotExist(err) {
		return err
	}
	_, _ = d.ctl(ctx, "daemon-reload")
	_, _ = d.ctl(ctx, "reset-failed", d.unit)
	return nil
}

func (d *systemd) start(ctx context.Context) error {
	_, err := d.ctl(ctx, "start", d.unit)
	return err
}

// restart makes a single request, so that it completes even if the caller is a command that the gateway started,
// which ends with the gateway.
func (d *systemd) restart(ctx context.Context) error {
	_, err := d.ctl(ctx, "restart", d.unit)
	return err
}

func (d *systemd) stop(ctx context.Context) error {
	_, err := d.ctl(ctx, "stop", d.unit)
	if status := (Status{State: Stopped}); err != nil && d.inspect(ctx, &status) == nil && status.State == Stopped {
		return nil // a unit that systemd never loaded
	}
	return err
}

func (d *systemd) inspect(ctx context.Context, status *Status) error {
	out, err := d.ctl(ctx, "show", d.unit, "--property=ActiveState,SubState,MainPID,ExecMainCode,ExecMainStatus,UnitFileState")
	if err != nil {
		return err
	}
	unit := properties(out)
	status.PID, _ = strconv.Atoi(unit["MainPID"])
	status.ExitStatus, _ = strconv.Atoi(unit["ExecMainStatus"])
	if code := unit["ExecMainCode"]; code == "2" || code == "3" { // the process was killed, so the status is a signal's number
		status.ExitStatus += 128
	}
	switch {
	case strings.HasPrefix(unit["SubState"], "auto-restart"):
		status.State = Retrying
	case unit["ActiveState"] == "failed":
		status.State = Failed
	case unit["ActiveState"] != "inactive":
		status.State = Running
	}
	if unit["UnitFileState"] != "enabled" {
		status.Hint = "the service is disabled, so it does not start at log-in; `chela gateway install` enables it"
	} else if out, _ := run(ctx, d.env, "loginctl", "show-user", strconv.Itoa(os.Getuid()), "--property=Linger"); properties(out)["Linger"] != "yes" {
		status.Hint = "the service runs only while you are logged in; `loginctl enable-linger` keeps it running from boot"
	}
	return nil
}

func (d *systemd) output(ctx context.Context, since time.Time) string {
	out, _ := run(ctx, d.env, "journalctl", "--user-unit="+d.unit, "--since=@"+strconv.FormatInt(since.Unix(), 10),
		"--lines=15", "--output=cat", "--quiet", "--no-pager")
	return out
}

// beforeReplace does nothing, since enable makes systemd read the new file.
func (*systemd) beforeReplace([]byte) error { return nil }
