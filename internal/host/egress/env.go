package egress

import (
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Env returns env with the variables that send a command through the proxy at address, have it trust the proxy's
// certificates, and give it the placeholders of its secrets. The user's own proxy and its password are taken out.
func (p *Proxy) Env(env []string, address string) ([]string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	via := url.URL{Scheme: "http", Host: address}
	if p.opts.Password != "" {
		via.User = url.UserPassword("chela", p.opts.Password)
	}
	vars := variables(slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(strings.ToLower(pair), "=")
		return listed("ftp_proxy npm_config_proxy npm_config_https_proxy npm_config_noproxy pip_proxy cargo_http_proxy", name)
	}))
	for name := range strings.FieldsSeq("HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy") {
		vars.set(name, via.String())
	}
	vars.set("NO_PROXY", "")
	vars.set("no_proxy", "")
	vars.set("NODE_USE_ENV_PROXY", "1")
	vars.set("JAVA_TOOL_OPTIONS", strings.TrimSpace(fmt.Sprintf(
		"%s -Dhttp.proxyHost=%s -Dhttp.proxyPort=%s -Dhttps.proxyHost=%[2]s -Dhttps.proxyPort=%[3]s",
		withoutJavaProxy(vars.get("JAVA_TOOL_OPTIONS")), host, port)))
	// A command must run even if the disk is full, since that is how it is freed. It then refuses the proxy's
	// certificates, and the next command tries again.
	if pemFile, javaFile, err := p.service.trust.bundles(); err != nil {
		slog.Warn("this command cannot use HTTPS where the proxy opens it, as for secrets", "error", err)
	} else {
		vars.addTrust(pemFile, javaFile)
	}

	policy := p.opts.Policy()
	if policy.Marked {
		vars.set("npm_config_audit", "false") // an audit posts to the registry, and would be refused
	}
	for _, s := range policy.Secrets {
		vars.set(s.Name, s.Placeholder())
	}
	vars.addGitConfig("http.proxyAuthMethod", "basic")
	vars.addGitLogins(policy.Secrets)
	return vars, nil
}

// withoutJavaProxy takes the user's proxy, which may have a password, out of Java's options.
func withoutJavaProxy(options string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(options, " "), func(option string) bool {
		return strings.HasPrefix(option, "-Dhttp.proxy") || strings.HasPrefix(option, "-Dhttps.proxy")
	}), " ")
}

// variables is a list of NAME=value pairs.
type variables []string

func (v *variables) get(name string) (value string) {
	for _, pair := range *v {
		if rest, ok := strings.CutPrefix(pair, name+"="); ok {
			value = rest
		}
	}
	return value
}

func (v *variables) set(name, value string) {
	*v = append(slices.DeleteFunc(*v, func(pair string) bool { return strings.HasPrefix(pair, name+"=") }), name+"="+value)
}

func (v *variables) addTrust(pemFile, javaFile string) {
	*v = slices.DeleteFunc(*v, func(pair string) bool { return strings.HasPrefix(pair, "NPM_CONFIG_CAFILE=") })
	for name := range strings.FieldsSeq(certVariables) {
		v.set(name, pemFile)
	}
	if strings.Contains(javaFile, " ") { // Java splits this variable at spaces, unless they are quoted
		javaFile = `"` + javaFile + `"`
	}
	v.set("JAVA_TOOL_OPTIONS", v.get("JAVA_TOOL_OPTIONS")+" -Djavax.net.ssl.trustStore="+javaFile)
}

func (v *variables) addGitConfig(key, value string) {
	n, _ := strconv.Atoi(v.get("GIT_CONFIG_COUNT")) // unset counts as 0
	v.set(fmt.Sprint("GIT_CONFIG_KEY_", n), key)
	v.set(fmt.Sprint("GIT_CONFIG_VALUE_", n), value)
	v.set("GIT_CONFIG_COUNT", strconv.Itoa(n+1))
}

// addGitLogins gives git a placeholder as the password for each host of a secret, so that a plain https remote
// works. Of several secrets for one host, one whose name mentions git is preferred.
func (v *variables) addGitLogins(secrets []Secret) {
	var forGit, others []Secret
	for _, s := range secrets {
		if name := strings.ToUpper(s.Name); strings.Contains(name, "GIT") || strings.HasPrefix(name, "GH_") {
			forGit = append(forGit, s)
		} else {
			others = append(others, s)
		}
	}
	done := map[Host]bool{}
	for _, s := range append(forGit, others...) {
		for _, h := range s.Hosts {
			if done[h] {
				continue
			}
			done[h] = true
			user := "x-access-token" // most hosts take any name with a token
			if h.Name == "bitbucket.org" {
				user = "x-token-auth"
			}
			for _, remote := range gitRemotes(h) {
				v.addGitConfig("credential."+remote+".helper", "") // drops the helpers that come before
				v.addGitConfig("credential."+remote+".helper", "!f() { echo password="+s.Placeholder()+"; }; f")
				v.addGitConfig("credential."+remote+".username", user)
			}
		}
	}
}

func gitRemotes(h Host) []string {
	if !h.IsLocalhost() {
		return []string{"https://" + authority(h)}
	}
	var remotes []string
	for _, name := range []string{"localhost", "127.0.0.1"} {
		h.Name = name
		remotes = append(remotes, "https://"+authority(h), "http://"+authority(h))
	}
	return remotes
}

// authority returns a host as a URL spells it.
func authority(h Host) string {
	if h.Port == 0 && strings.Contains(h.Name, ":") {
		return "[" + h.Name + "]"
	}
	return h.String()
}
