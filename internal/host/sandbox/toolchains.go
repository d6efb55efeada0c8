package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/base/fspath"
)

// toolchain is a folder in which a version manager or an installer keeps programs.
type toolchain struct {
	dir      string // its usual place in a home folder
	variable string // the variable that moves it
	linked   bool   // its programs look for it in the home folder, so the sandbox's home has a link to it
}

func toolchains() []toolchain {
	return []toolchain{
		{".nvm", "NVM_DIR", true}, {".config/nvm", "", true}, {".volta", "VOLTA_HOME", true}, {".fnm", "", true}, {".local/share/fnm", "FNM_DIR", true},
		{".nodenv", "NODENV_ROOT", true}, {".pyenv", "PYENV_ROOT", true}, {".rbenv", "RBENV_ROOT", true}, {".goenv", "GOENV_ROOT", true},
		{".jenv", "", true}, {".rustup", "RUSTUP_HOME", true}, {".asdf", "ASDF_DATA_DIR", true}, {".tool-versions", "", true},
		{".python-version", "", true}, {".nvmrc", "", true}, {".local/share/mise", "MISE_DATA_DIR", true}, {".sdkman", "SDKMAN_DIR", true},
		{".ghcup", "", true}, {".nix-profile", "", true}, {"miniconda3", "CONDA_PREFIX", true}, {"anaconda3", "", true}, {"miniforge3", "", true},
		{"mambaforge", "", true}, {"micromamba", "MAMBA_ROOT_PREFIX", true}, {".conda/envs", "", false}, {".local/share/uv/python", "UV_PYTHON_INSTALL_DIR", false},
		{".linuxbrew", "HOMEBREW_PREFIX", false}, {".jdks", "JAVA_HOME", false}, {"", "GOROOT", false}, {"", "VIRTUAL_ENV", false}, {"Android/Sdk", "ANDROID_HOME", false},
	}
}

// ownersPath returns the folders in which the owner's commands look for programs.
func (b *Box) ownersPath() []string {
	dirs := slices.Concat(b.exec.PathPrepend, filepath.SplitList(b.cfg.Env["PATH"]))
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}

// openToolchains opens the version managers' folders and the programs on the PATH for reading.
func (b *Box) openToolchains(p *policy) {
	path := b.ownersPath()
	for _, t := range toolchains() {
		for _, dir := range t.candidates(b.cfg.Env[t.variable], p.home, path) {
			if !fspath.Exists(dir) {
				continue
			}
			if p.offerToolchain(dir); t.linked && p.zones.access(fspath.Resolved(dir)) == Read && t.variable != "CONDA_PREFIX" {
				p.aliases[filepath.FromSlash(t.dir)] = fspath.Resolved(dir)
			}
		}
	}
	seen := map[string]bool{}
	for _, dir := range path {
		resolved := fspath.Resolved(filepath.Clean(dir))
		if z := p.zones.at(resolved); z.access == Write && !fspath.WithinFold(z.path, p.home) || !isDir(resolved) {
			continue // it is a project's own, such as node_modules/.bin
		}
		if p.offerPrograms(filepath.Clean(dir)); seen[resolved] {
			continue
		}
		seen[resolved] = true
		if p.zones.access(resolved) == Read {
			for _, program := range linkedPrograms(resolved) {
				p.offerProgram(program)
			}
		}
	}
	for _, program := range b.programs {
		p.offerProgram(program)
	}
	for _, dir := range ownersSitePackages(p.home) {
		p.offerToolchain(dir)
	}
	for _, name := range certificateVariables() {
		for _, path := range filepath.SplitList(b.cfg.Env[name]) {
			p.offer(path, "certificates that "+name+" names", false)
		}
	}
}

func certificateVariables() []string {
	return words("SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO NPM_CONFIG_CAFILE npm_config_cafile")
}

// ownersSitePackages returns the folders of `pip install --user`, which the programs in ~/.local/bin import from.
func ownersSitePackages(home string) (dirs []string) {
	lib := filepath.Join(home, ".local", "lib")
	for _, name := range entryNames(lib) {
		if home != "" && strings.HasPrefix(name, "python") {
			dirs = append(dirs, filepath.Join(lib, name, "site-packages"))
		}
	}
	return dirs
}

// candidates returns where the toolchain may be, the likeliest last. The PATH gives away one that was installed
// in another user's home.
func (t toolchain) candidates(configured, home string, path []string) (dirs []string) {
	if t.dir != "" {
		sign := "/" + t.dir + "/"
		if t.dir == ".rustup" {
			sign = "/.cargo/"
		}
		for _, dir := range path {
			if otherHome, _, ok := strings.Cut(filepath.ToSlash(dir)+"/", sign); ok {
				dirs = append(dirs, filepath.Join(otherHome, t.dir))
			}
		}
		if home != "" {
			dirs = append(dirs, filepath.Join(home, t.dir))
		}
	}
	if filepath.IsAbs(configured) {
		dirs = append(dirs, filepath.Clean(configured))
	}
	return slices.Compact(dirs)
}

// offerToolchain opens a folder of programs, without the files in which their managers keep logins. If the home folder
// is writable, it makes the folder read-only.
func (p *policy) offerToolchain(dir string) (opened bool) {
	opened = p.offer(dir, whyToolchain, filepath.Dir(dir) == p.home && !holdsSettings(filepath.Base(dir)) && filepath.Base(dir) != "go")
	resolved := fspath.Resolved(dir)
	if z := p.zones.at(resolved); z.access == Write && fspath.WithinFold(z.path, p.home) && fspath.Exists(resolved) && !fspath.WithinFold(resolved, p.home) {
		p.zones.put(zone{path: resolved, access: Read, why: whyToolchain})
	}
	if !opened {
		return false
	}
	rcs := []string{filepath.Join(resolved, "etc", "npmrc")}
	for _, name := range words(".npmrc .condarc condarc .mambarc pip.conf .env .netrc credentials credentials.toml .git/config") {
		rcs = append(rcs, filepath.Join(resolved, name))
	}
	for _, versions := range []string{"versions/node", "installs/nodejs", "installs/node"} {
		for _, version := range entryNames(filepath.Join(resolved, versions)) {
			rcs = append(rcs, filepath.Join(resolved, versions, version, "etc", "npmrc"))
		}
	}
	for _, path := range rcs {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			p.zones.put(zone{path: path, why: "settings beside a toolchain, which may hold a key"})
		}
	}
	return true
}

// offerPrograms opens a folder of the PATH. Of the files in it, only programs and their code are visible. For a folder
// named bin, it also opens the libraries beside it.
func (p *policy) offerPrograms(dir string) {
	opened := p.offerToolchain(dir)
	if dir = fspath.Resolved(dir); !opened {
		return
	}
	entries, _ := os.ReadDir(dir) // if it cannot be listed, it holds nothing to hide
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !isProgramOrCode(entry.Name(), info) {
			p.zones.put(zone{path: filepath.Join(dir, entry.Name()), why: "beside programs, and not one itself"})
		}
	}
	prefix := filepath.Dir(dir)
	if name := filepath.Base(dir); name == ".bin" && filepath.Base(prefix) == "node_modules" {
		p.offerToolchain(prefix)
	} else if name == "bin" && prefix != p.home && !isHomeOrMore(prefix) {
		beside := words("lib lib64 libexec include share src pkg/tool jmods conf Cellar opt pyvenv.cfg VERSION go.env")
		switch {
		case filepath.Base(prefix) == ".local": // share holds every program's data
			beside = words("lib libexec include")
		case !fspath.Exists(filepath.Join(prefix, "pkg", "tool")) && !fspath.Exists(filepath.Join(prefix, "jmods")):
			beside = slices.DeleteFunc(beside, func(name string) bool { return name == "src" || name == "conf" }) // only Go and Java need them
		}
		for _, name := range beside {
			p.offerToolchain(filepath.Join(prefix, name))
		}
	}
}

func isProgramOrCode(name string, info os.FileInfo) bool {
	switch {
	case info.Mode()&os.ModeSymlink != 0:
		return true
	case strings.HasPrefix(name, "."):
		return false
	case info.IsDir():
		return !slices.Contains(words("auth config credentials keys secrets tokens"), strings.ToLower(name))
	}
	code := words(".so .dylib .dll .exe .cmd .bat .ps1 .jar .py .js .mjs .cjs .rb .pl .pm .sh .bash .wasm .node")
	return info.Mode()&0o111 != 0 || slices.Contains(code, filepath.Ext(name)) || strings.Contains(name, ".so.") || name == "activate"
}

// offerProgram opens the program that a link on the PATH leads to, with the package that it is part of.
func (p *policy) offerProgram(path string) {
	resolved, passed, err := trace(path, nil)
	if err != nil || slices.ContainsFunc(passed, func(l link) bool { return p.zones.access(l.path) == Write }) {
		return
	}
	if info, err := os.Stat(resolved); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return
	}
	if p.passed = append(p.passed, passed...); p.zones.access(resolved) != none {
		return
	}
	for _, t := range toolchains() {
		if above, _, ok := strings.Cut(resolved, "/"+t.dir+"/"); ok && t.dir != "" {
			p.offerToolchain(filepath.Join(above, t.dir))
		}
	}
	if above, _, ok := strings.Cut(resolved, "/node_modules/"); ok {
		p.offerToolchain(above + "/node_modules")
	} else if dir := filepath.Dir(resolved); filepath.Base(dir) == "bin" {
		p.offerPrograms(dir)
	}
	p.offer(resolved, whyToolchain, false)
}

// programLinks remembers the result of linkedPrograms for each folder, because /usr/bin has hundreds of links.
var programLinks sync.Map

// linkedPrograms returns the links in dir that may lead out of the system's folders.
func linkedPrograms(dir string) []string {
	type listing struct {
		changed time.Time
		links   []string
	}
	info, err := os.Stat(dir)
	if err != nil {
		return nil
	}
	if known, ok := programLinks.Load(dir); ok && known.(listing).changed.Equal(info.ModTime()) {
		return known.(listing).links
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(-1) // what was listed is enough
	var links []string
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		target, _ := os.Readlink(path) // if the link is gone, the target is dir
		if strings.HasPrefix(target, "/etc/alternatives/") {
			target, _ = os.Readlink(target)
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		if !slices.Contains(words("usr bin sbin lib etc nix"), firstStep("/", target)) && filepath.Dir(target) != dir {
			links = append(links, path)
		}
	}
	if time.Since(info.ModTime()) > 2*time.Second { // a change in the same tick of the clock would go unnoticed
		programLinks.Store(dir, listing{info.ModTime(), links})
	}
	return links
}
