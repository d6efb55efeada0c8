package child

import (
	"maps"
	"slices"
	"strings"
)

// BasicEnv gives a helper what programs need to run and download, out of host, and its own variables.
// Passing on all but the known secrets would hand it every token that chela does not know to be one.
func BasicEnv(host []string, own map[string]string) []string {
	basic := strings.Fields(`PATH HOME USER LOGNAME SHELL TERM LANG TZ TMPDIR TEMP TMP DISPLAY WAYLAND_DISPLAY DOCKER_HOST JAVA_HOME
		HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
		NPM_CONFIG_REGISTRY PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX GOPROXY
		APPDATA LOCALAPPDATA COMSPEC PATHEXT HOMEDRIVE HOMEPATH PROGRAMFILES PROGRAMDATA SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE`)
	env := slices.DeleteFunc(slices.Clone(host), func(pair string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(pair), "=")
		return !slices.Contains(basic, name) && !strings.HasPrefix(name, "LC_") && !strings.HasPrefix(name, "XDG_")
	})
	for _, name := range slices.Sorted(maps.Keys(own)) {
		env = append(env, name+"="+own[name])
	}
	return env
}
