package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"

	"chela/internal/base/fspath"
	"chela/internal/host/jail"
	"chela/internal/host/jail/restrict"
)

// namespacesWork is asked once, since each run would otherwise start a process to find out.
var namespacesWork = sync.OnceValue(jail.Probe)

func (b *Box) linuxEnforcement() (Enforcement, error) {
	forced, fullErr := b.settings.Backend, error(nil)
	if forced != "bubblewrap" && forced != "landlock" {
		if forced, fullErr = "", namespacesWork(); fullErr == nil {
			return Enforcement{Level: LevelFull, Backend: "namespaces"}, nil
		}
	}
	raise := "set sandbox.backend to auto"
	if forced == "" {
		raise = howToAllowNamespaces(readSetting, fullErr)
	}
	var bubblewrapErr error
	if forced != "landlock" {
		if _, bubblewrapErr = b.bubblewrapProgram(); bubblewrapErr == nil {
			const caveat = "A command cannot see or signal the processes of an earlier one."
			return Enforcement{Level: LevelBubblewrap, Backend: "bubblewrap", Caveat: caveat, Raise: raise}, nil
		} else if forced != "" {
			return Enforcement{Raise: raise}, fmt.Errorf("%w: %w", ErrUnavailable, bubblewrapErr)
		}
	}
	abi := restrict.LandlockABI()
	if err := landlockProblem(abi); err != nil {
		if forced == "" {
			err = fmt.Errorf("%w; %w; %w", fullErr, bubblewrapErr, err)
		}
		return Enforcement{Raise: raise}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	caveat := "Commands have no network and cannot open terminals. They see the names of hidden files, and the list of processes."
	if abi < restrict.ABIScopes {
		caveat += " Before Linux 6.12 they can also signal those processes."
	}
	return Enforcement{Level: LevelLandlock, Backend: "landlock", Caveat: caveat, Raise: raise}, nil
}

func (b *Box) linuxLaunch(e Enforcement, zs zones, p Program) (Launch, error) {
	switch e.Level {
	case LevelFull:
		return b.namespaces(zs, p), nil
	case LevelBubblewrap:
		return b.bubblewrap(zs, p)
	default:
		return b.landlock(zs, p), nil
	}
}

func readSetting(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + name) // most kernels lack some of them
	return strings.TrimSpace(string(value))
}

// howToAllowNamespaces tells the user what to change so that chela can make namespaces. setting reads a kernel setting.
func howToAllowNamespaces(setting func(name string) string, cause error) string {
	const restart = ", then restart chela"
	switch {
	case setting("user/max_user_namespaces") == "0":
		return "allow user namespaces with `sudo sysctl user.max_user_namespaces=15000`" + restart
	case setting("kernel/unprivileged_userns_clone") == "0":
		return "allow user namespaces with `sudo sysctl kernel.unprivileged_userns_clone=1`" + restart
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		// The profile names a path that only root can write to, since any program put there would get its rights.
		program, _ := os.Executable()
		install := fmt.Sprintf("`sudo install '%s' /usr/local/bin/chela`, then ", strings.ReplaceAll(cmp.Or(program, "chela"), "'", `'\''`))
		if program == "/usr/local/bin/chela" {
			install = ""
		}
		return "AppArmor withholds namespaces from chela. Run " + install +
			"`echo 'abi <abi/4.0>, profile chela /usr/local/bin/chela flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/chela`" +
			" and `sudo apparmor_parser -r /etc/apparmor.d/chela`, and start chela from /usr/local/bin"
	case fspath.Exists("/.dockerenv") || fspath.Exists("/run/.containerenv"):
		return "let chela's container make namespaces and mount /proc; with Docker, that takes " +
			"`--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`"
	}
	return fmt.Sprintf("use Linux 5.12 or later with user namespaces allowed (here, %v)", cause)
}
