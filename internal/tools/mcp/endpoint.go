package mcp

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/host/child"
)

// endpoint is the part of a server's config that says how it is reached.
type endpoint struct {
	Enabled        bool
	Command, Dir   string
	Args           []string
	Env, Headers   map[string]string
	URL, Transport string

	key   string // a digest of the above
	fault string
	home  string
	cfg   *config.Config
}

func newEndpoint(cfg *config.Config, s config.MCPServer) endpoint {
	at := endpoint{
		Enabled: s.Enabled, Command: s.Command, Dir: cmp.Or(s.Cwd, filepath.Dir(cfg.Paths.Config)), Args: s.Args, Env: s.Env,
		Headers: s.Headers, URL: s.URL, Transport: s.Transport, fault: s.Problem(), home: cfg.Paths.Home, cfg: cfg,
	}
	written, _ := json.Marshal(at) // strings always marshal
	at.key = digest(string(written), 32)
	return at
}

func digest(text string, digits int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:digits]
}

func (at endpoint) program(secrets *secret.Set) child.Spec {
	env := child.BasicEnv(at.cfg.CommandEnv(secrets), at.Env)
	return child.Spec{Command: at.Command, Args: at.Args, Env: env, Dir: at.Dir, Home: at.home}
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
