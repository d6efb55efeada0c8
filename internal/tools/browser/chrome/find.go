package chrome

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"chela/internal/host/child"
)

// ErrNotInstalled says that no browser was found.
var ErrNotInstalled = errors.New("no Chrome or Chromium is installed")

// Find returns the path of the browser: the configured one, or else the first that is installed.
func Find(configured string, env []string) (string, error) {
	if configured != "" {
		path, err := child.Spec{Command: configured, Env: env, Home: child.Getenv(env, "HOME")}.Find()
		if err != nil {
			return "", fmt.Errorf("browser.executablePath: %w", err)
		}
		return path, nil
	}
	names, advice := candidates(runtime.GOOS, env)
	for _, name := range names {
		if path, err := (child.Spec{Command: name, Env: env}).Find(); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w; install one (%s), or set browser.executablePath", ErrNotInstalled, advice)
}

// candidates lists where a system's browsers are, and says how to get one.
func candidates(system string, env []string) (names []string, advice string) {
	switch system {
	case "darwin":
		for _, app := range []string{"Google Chrome", "Chromium", "Brave Browser", "Microsoft Edge"} {
			for _, root := range []string{"/", child.Getenv(env, "HOME")} {
				names = append(names, filepath.Join("/", root, "Applications", app+".app", "Contents", "MacOS", app))
			}
		}
		return names, "`brew install --cask google-chrome`, or from https://www.google.com/chrome"
	case "windows":
		for _, app := range []string{`Google\Chrome\Application\chrome.exe`, `Chromium\Application\chrome.exe`,
			`BraveSoftware\Brave-Browser\Application\brave.exe`, `Microsoft\Edge\Application\msedge.exe`} {
			for _, variable := range []string{"PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA"} {
				if root := child.Getenv(env, variable); root != "" {
					names = append(names, filepath.Join(root, app))
				}
			}
		}
		return names, "`winget install Google.Chrome`"
	}
	return []string{"google-chrome-stable", "google-chrome", "chromium", "chromium-browser", "brave-browser", "microsoft-edge"},
		"`sudo apt install chromium` on Debian, `sudo dnf install chromium` on Fedora, or from https://www.google.com/chrome"
}

// IsSnap reports whether the browser is a snap package, or the short script by which Ubuntu starts one.
func (p Program) IsSnap() bool {
	const maxScript = 8 << 10
	if info, err := os.Stat(p.Path); err != nil || info.Size() > maxScript {
		return strings.HasPrefix(p.Path, "/snap/")
	}
	script, _ := os.ReadFile(p.Path) // what cannot be read is no script
	return bytes.Contains(script, []byte("/snap/bin/"))
}
