package service

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"html"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/base/atomicfile"
	"chela/internal/base/fspath"
	"chela/internal/base/texts"
	"chela/internal/config"
)

// launchdStopSeconds is the longest that launchd waits for an agent to stop, whatever its file asks for.
const launchdStopSeconds = 60

// LaunchdDrainSeconds is the longest that a gateway under launchd can spend on its runs once it is told to stop.
const LaunchdDrainSeconds = launchdStopSeconds - stopMargin

// launchd manages the gateway as a launch agent in the user's log-in session.
type launchd struct {
	env                      config.Env
	domain, label, file, log string
	loaded                   string // a copy of file as it was when launchd last read it
}

func newLaunchd(env config.Env, paths config.Paths) *launchd {
	label := "chela.gateway" + nameSuffix(paths)
	return &launchd{
		env: env, domain: "gui/" + strconv.Itoa(os.Getuid()), label: label,
		file:   filepath.Join(paths.Home, "Library", "LaunchAgents", label+".plist"),
		log:    filepath.Join(paths.State, "logs", "launchd.log"),
		loaded: filepath.Join(paths.State, "logs", "launchd-loaded.plist"),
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

// launchd restarts a job after any exit status but 0, and never rotates its log. The gateway's --launchd flag allows
// for both. ProcessType is Interactive because launchd throttles the processor and disk use of other jobs.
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
	<key>ProcessType</key><string>Interactive</string>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>ExitTimeOut</key><integer>%d</integer>
</dict>
</plist>
`

func (d *launchd) render(j definition) []byte {
	escape := html.EscapeString
	var variables strings.Builder
	for _, name := range slices.Sorted(maps.Keys(j.env)) {
		fmt.Fprintf(&variables, "\t\t<key>%s</key><string>%s</string>\n", name, escape(j.env[name]))
	}
	return fmt.Appendf(nil, plistFormat, marker, d.label, escape(j.program), variables.String(), escape(j.env["HOME"]), escape(d.log),
		min(j.stopSeconds, launchdStopSeconds))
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

// beforeReplace saves a copy of the file that launchd has loaded, unless an earlier start has done so.
func (d *launchd) beforeReplace(old []byte) error {
	if _, err := os.Stat(d.loaded); err == nil {
		return nil
	}
	return atomicfile.WritePrivate(d.loaded, old)
}

func (d *launchd) remove(context.Context) error { return os.Remove(d.file) }

// loadedJob returns the properties that launchd reports for the agent, or nil if it is not loaded.
func (d *launchd) loadedJob(ctx context.Context) map[string]string {
	out, err := d.ctl(ctx, "print", d.target())
	if err != nil {
		return nil
	}
	return properties(out)
}

func (d *launchd) start(ctx context.Context) error {
	if d.loadedJob(ctx)["pid"] != "" {
		return nil
	}
	return d.restart(ctx)
}

// restart restarts the agent. The caller may be a command that the gateway started, which ends with the gateway, so
// the restart must not depend on this process. launchd can restart a loaded agent by itself, but reads a changed file
// only if the agent is loaded again.
func (d *launchd) restart(ctx context.Context) error {
	file, err := os.ReadFile(d.file)
	if err != nil {
		return err
	}
	if err := atomicfile.WritePrivate(d.log, nil); err != nil {
		return err
	}
	switch loaded, unknown := os.ReadFile(d.loaded); {
	case d.loadedJob(ctx) == nil:
		_, err = d.ctl(ctx, "bootstrap", d.domain, d.file)
	case unknown != nil || bytes.Equal(loaded, file):
		_, err = d.ctl(ctx, "kickstart", "-k", d.target())
	default:
		err = d.reload()
	}
	if err != nil {
		return err
	}
	return atomicfile.WritePrivate(d.loaded, file)
}

// reloadScript unloads and loads the agent. Its arguments are launchctl, the agent, its domain and its file. It waits
// in between, since bootout can return while the gateway is still draining.
const reloadScript = `"$1" bootout "$2" >/dev/null 2>&1
tries=0
while "$1" print "$2" >/dev/null 2>&1 && [ $((tries += 1)) -le 700 ]; do /bin/sleep 0.1; done
exec "$1" bootstrap "$3" "$4"`

// reload unloads and loads the agent from a session of its own, which outlives the gateway and its commands.
func (d *launchd) reload() error {
	log, err := os.OpenFile(d.log, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	launchctl := fspath.FindProgram(filepath.SplitList(d.env["PATH"]), "launchctl")
	cmd := exec.Command("/bin/sh", "-c", reloadScript, "sh", launchctl, d.target(), d.domain, d.file)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = d.env.List(), log, log, newSessionAttr()
	if err := cmd.Run(); err != nil {
		said, _ := os.ReadFile(d.log)
		return fmt.Errorf("launchd did not load %s again (%w): %s", d.file, err, texts.Line(string(said), 300))
	}
	return nil
}

func (d *launchd) stop(ctx context.Context) error {
	if d.loadedJob(ctx) == nil {
		return ctx.Err()
	}
	// bootout can return, with or without "Operation now in progress", while the gateway drains.
	if _, err := d.ctl(ctx, "bootout", d.target()); err != nil && !strings.Contains(err.Error(), "in progress") && d.loadedJob(ctx) != nil {
		return err
	}
	for d.loadedJob(ctx) != nil { // until ExitTimeOut at the latest
		time.Sleep(100 * time.Millisecond)
	}
	return ctx.Err()
}

func (d *launchd) inspect(ctx context.Context, status *Status) error {
	job := d.loadedJob(ctx)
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
