package service

import (
	"context"
	"encoding/xml"
	"fmt"
	"html"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/config"
	"chela/internal/texts"
)

// launchd is an agent in the user's log-in session.
type launchd struct {
	env                      config.Env
	domain, label, file, log string
}

func newLaunchd(env config.Env, paths config.Paths) *launchd {
	label := "chela.gateway" + suffix(paths)
	return &launchd{
		env: env, domain: "gui/" + strconv.Itoa(os.Getuid()), label: label,
		file: filepath.Join(paths.Home, "Library", "LaunchAgents", label+".plist"),
		log:  filepath.Join(paths.State, "logs", "launchd.log"),
	}
}

func (d *launchd) identity() Status { return Status{Manager: "launchd", Name: d.label, File: d.file} }

func (d *launchd) target() string { return d.domain + "/" + d.label }

func (d *launchd) ctl(ctx context.Context, args ...string) (string, error) {
	return run(ctx, d.env, "launchctl", args...)
}

func (d *launchd) available(ctx context.Context) error {
	if _, err := d.ctl(ctx, "print", d.domain); err != nil {
		return fmt.Errorf("%w: launchd has no desktop session for you (%w). Log in on the Mac's screen, and do not use sudo; or use `chela gateway run`", ErrNoManager, err)
	}
	return nil
}

// launchd restarts after every status but 0 and never rotates a log; --launchd allows for both.
const plistFormat = xml.Header + `<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- %s -->
<plist version="1.0">
<dict>
	<key>Label</key><string>%s</string>
	<key>ProgramArguments</key>
	<array>
		<string>%s</string>
		<string>gateway</string>
		<string>run</string>
		<string>--launchd</string>
	</array>
	<key>EnvironmentVariables</key>
	<dict>
%s	</dict>
	<key>WorkingDirectory</key><string>%s</string>
	<key>StandardErrorPath</key><string>%s</string>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>ExitTimeOut</key><integer>%d</integer>
</dict>
</plist>
`

func (d *launchd) render(j job) []byte {
	escape := html.EscapeString
	var variables strings.Builder
	for _, name := range slices.Sorted(maps.Keys(j.env)) {
		fmt.Fprintf(&variables, "\t\t<key>%s</key><string>%s</string>\n", name, escape(j.env[name]))
	}
	return fmt.Appendf(nil, plistFormat, marker, d.label, escape(j.program), variables.String(), escape(j.env["HOME"]), escape(d.log), j.stopSeconds)
}

func (d *launchd) program(file []byte) string {
	var plist struct {
		Arguments []string `xml:"dict>array>string"`
	}
	if xml.Unmarshal(file, &plist) != nil || len(plist.Arguments) == 0 {
		return ""
	}
	return plist.Arguments[0]
}

func (d *launchd) enable(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Dir(d.log), 0o700); err != nil {
		return err
	}
	_, err := d.ctl(ctx, "enable", d.target())
	return err
}

func (d *launchd) remove(context.Context) error { return os.Remove(d.file) }

// job returns what launchd says of the agent, or nil if it is not loaded.
func (d *launchd) job(ctx context.Context) map[string]string {
	out, err := d.ctl(ctx, "print", d.target())
	if err != nil {
		return nil
	}
	return properties(out)
}

func (d *launchd) start(ctx context.Context) error {
	if d.job(ctx)["pid"] != "" {
		return nil
	}
	return d.restart(ctx)
}

// restart loads the agent afresh, since only then does launchd read its file.
func (d *launchd) restart(ctx context.Context) error {
	if err := d.stop(ctx); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(d.log), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(d.log, nil, 0o600); err != nil {
		return err
	}
	_, err := d.ctl(ctx, "bootstrap", d.domain, d.file)
	return err
}

func (d *launchd) stop(ctx context.Context) error {
	if d.job(ctx) == nil {
		return ctx.Err()
	}
	// bootout can return, with or without "Operation now in progress", while the gateway drains.
	if _, err := d.ctl(ctx, "bootout", d.target()); err != nil && !strings.Contains(err.Error(), "in progress") && d.job(ctx) != nil {
		return err
	}
	for d.job(ctx) != nil { // until ExitTimeOut at the latest
		time.Sleep(100 * time.Millisecond)
	}
	return ctx.Err()
}

func (d *launchd) inspect(ctx context.Context, status *Status) error {
	job := d.job(ctx)
	if job == nil {
		return d.available(ctx)
	}
	status.PID, _ = strconv.Atoi(job["pid"])
	code, _, _ := strings.Cut(job["last exit code"], ":") // "78: EX_CONFIG", or "(never exited)"
	exit, neverExited := strconv.Atoi(code)
	switch status.ExitStatus = exit; {
	case status.PID != 0:
		status.State = Running
	case exit != 0 || job["last terminating signal"] != "":
		status.State = Retrying
	case neverExited != nil: // about to be spawned
		status.State = Running
	}
	return nil
}

func (d *launchd) output(context.Context, time.Time) string {
	data, _ := os.ReadFile(d.log) // emptied by each start
	return texts.Tail(string(data), 2000)
}
