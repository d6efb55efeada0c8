package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/host/child"
	"chela/internal/tools/toolkit"
)

// endpoint is the part of a server's config that says how it is reached.
type endpoint struct {
	Enabled        bool
	Command, Dir   string
	Args           []string
	Env, Headers   map[string]string
	URL, Transport string
	Auth           string `json:",omitempty"`

	key     string // a hash of the fields above
	problem string
	home    string
	cfg     *config.Config
	account *account // nil unless its token comes from a sign-in
}

func newEndpoint(cfg *config.Config, s config.MCPServer) endpoint {
	ep := endpoint{
		Enabled: s.Enabled, Command: s.Command, Dir: cmp.Or(s.Cwd, filepath.Dir(cfg.Paths.Config)), Args: s.Args, Env: s.Env,
		Headers: s.Headers, URL: s.URL, Transport: s.Transport, Auth: s.Auth, problem: s.Problem(), home: cfg.Paths.Home, cfg: cfg,
	}
	written, _ := json.Marshal(ep) // strings always marshal
	ep.key = digest(string(written), 32)
	return ep
}

// digest returns the first digits of a hash of text. There are at most 32.
func digest(text string, digits int) string { return toolkit.Fingerprint(text)[:digits] }

func (ep endpoint) program(secrets *secret.Set) child.Spec {
	env := child.BasicEnv(ep.cfg.CommandEnv(secrets), ep.Env)
	return child.Spec{Command: ep.Command, Args: ep.Args, Env: env, Dir: ep.Dir, Home: ep.home}
}

// fingerprint returns a value that changes when the server's program or script changes, since that may change its
// tools.
func (ep endpoint) fingerprint(secrets *secret.Set) string {
	if ep.Command == "" {
		return ""
	}
	program, _ := ep.program(secrets).Find() // a missing program gives a fingerprint too
	files := []string{program}
	for _, arg := range ep.Args {
		if slices.Contains([]string{".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh", ".jar"}, filepath.Ext(arg)) {
			if !filepath.IsAbs(arg) {
				arg = filepath.Join(ep.Dir, arg)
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
