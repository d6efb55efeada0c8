package mcp

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/child"
	"chela/internal/config"
	"chela/internal/secret"
)

// endpoint is the part of a server's config that says how it is reached.
type endpoint struct {
	Enabled        bool
	Command, Dir   string
	Args           []string
	Env, Headers   map[string]string
	URL, Transport string

	key     string // a digest of the above
	fault   string
	hostEnv config.Env
}

func newEndpoint(cfg *config.Config, s config.MCPServer) endpoint {
	at := endpoint{
		Enabled: s.Enabled, Command: s.Command, Dir: cmp.Or(s.Cwd, filepath.Dir(cfg.Paths.Config)), Args: s.Args, Env: s.Env,
		Headers: s.Headers, URL: s.URL, Transport: s.Transport, fault: s.Fault(), hostEnv: cfg.Env,
	}
	if rest, ok := strings.CutPrefix(at.Command, "~/"); ok {
		at.Command = filepath.Join(cfg.Paths.Home, rest)
	}
	written, _ := json.Marshal(at) // strings always marshal
	at.key = digest(string(written), 32)
	return at
}

func digest(text string, digits int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:digits]
}

func milliseconds(n int) time.Duration {
	const year = 365 * 24 * 3600 * 1000
	return time.Duration(min(int64(n), year)) * time.Millisecond
}

// program gives a server what programs need to run and download, and its own variables. Passing on
// all but the known secrets would hand it every token that chela does not know to be one.
func (at endpoint) program(secrets *secret.Set) child.Spec {
	const (
		names = "PATH HOME USER LOGNAME SHELL TERM LANG TZ TMPDIR TEMP TMP DISPLAY WAYLAND_DISPLAY DOCKER_HOST JAVA_HOME" +
			" HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE" +
			" NPM_CONFIG_REGISTRY PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX GOPROXY"
		windows = " APPDATA LOCALAPPDATA COMSPEC PATHEXT HOMEDRIVE HOMEPATH PROGRAMFILES PROGRAMDATA SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE"
	)
	basic := strings.Fields(names + windows)
	env := slices.DeleteFunc(secrets.Scrub(at.hostEnv.List()), func(pair string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(pair), "=")
		return !slices.Contains(basic, name) && !strings.HasPrefix(name, "LC_") && !strings.HasPrefix(name, "XDG_")
	})
	for _, name := range slices.Sorted(maps.Keys(at.Env)) {
		env = append(env, name+"="+at.Env[name])
	}
	return child.Spec{Command: at.Command, Args: at.Args, Env: env, Dir: at.Dir}
}

// stamp changes when the server's program or script does, which may change its tools.
func (at endpoint) stamp(secrets *secret.Set) string {
	if at.Command == "" {
		return ""
	}
	program, _ := at.program(secrets).Find() // a missing program has a stamp too
	files := []string{program}
	for _, arg := range at.Args {
		if slices.Contains([]string{".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh", ".jar"}, filepath.Ext(arg)) {
			if !filepath.IsAbs(arg) {
				arg = filepath.Join(at.Dir, arg)
			}
			files = append(files, arg)
		}
	}
	var marks []byte
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			marks = fmt.Appendln(marks, info.Size(), info.ModTime().UnixNano())
		}
	}
	return digest(string(marks), 16)
}
