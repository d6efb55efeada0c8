package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"chela/internal/api/protocol"
	"chela/internal/base/qr"
	"chela/internal/config"
)

type dashboardFlags struct {
	to                 target
	noOpen, asJSON, qr bool
}

func dashboardCommand(sys *System) *cobra.Command {
	var f dashboardFlags
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Open the web app, signed in",
		Long: "Open the web app in a browser, with a link that signs in once.\n\n" +
			"If no gateway is running and this is a terminal, one runs here until you press Ctrl+C.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return sys.dashboard(cmd.Context(), f) },
	}
	f.to.registerGateway(cmd.Flags())
	cmd.Flags().BoolVar(&f.noOpen, "no-open", false, "only print the link")
	cmd.Flags().BoolVar(&f.qr, "qr", false, "show a QR code that signs a phone in, and open nothing here")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print the link as JSON, and open nothing")
	return cmd
}

func (sys *System) dashboard(ctx context.Context, f dashboardFlags) error {
	cfg, err := sys.loadConfigForGateway(f.to)
	if err != nil {
		return err
	}
	err = sys.openDashboard(ctx, cfg, f)
	if !errors.Is(err, errNoGateway) || f.asJSON || !isTerminal(sys.Stdout) { // A script must not be left waiting on a gateway.
		return err
	}
	fmt.Fprintln(sys.Stderr, "No gateway is running, so one runs here until you press Ctrl+C. `chela gateway install` keeps one running.")
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var once sync.Once // The gateway may restart.
	var failure error
	err = sys.runGateway(ctx, gatewayFlags{extraService: func(ctx context.Context, _ *slog.Logger) {
		once.Do(func() {
			if failure = sys.openDashboard(ctx, cfg, f); failure != nil {
				cancel()
			}
		})
	}})
	return cmp.Or(err, failure)
}

// openDashboard prints and opens a sign-in link. The link holds a one-time ticket and not the token, because other people
// can see URLs in browser histories and process lists.
func (sys *System) openDashboard(ctx context.Context, cfg *config.Config, f dashboardFlags) error {
	gateway, err := sys.dialGateway(ctx, cfg, f.to)
	if err != nil {
		return err
	}
	defer gateway.Close()
	page, reach, err := f.page(ctx, cfg, gateway)
	if err != nil {
		return err
	}
	var ticket protocol.Ticket
	if err := gateway.Call(ctx, "chela.ticket", nil, &ticket); err != nil {
		return err
	}
	link := page + "/#ticket=" + ticket.Ticket
	if f.asJSON {
		return printJSON(sys.Stdout, map[string]any{"url": link, "expiresAt": ticket.ExpiresAt})
	}
	if f.qr {
		code, err := qr.Terminal(link)
		if err != nil {
			return err
		}
		fmt.Fprintln(sys.Stdout, strings.TrimSuffix(code, "\n"))
	}
	fmt.Fprintln(sys.Stdout, link)
	advice := "Open this link in a browser."
	switch {
	case f.qr:
		advice = phoneAdvice(page, reach)
	case !f.noOpen && sys.openBrowser(link):
		advice = "Opening this link in your browser."
	case sys.Env["SSH_CONNECTION"] != "" && !f.to.remote(cfg) && page != reach.PublicURL:
		_, host, _ := strings.Cut(page, "://")
		advice = fmt.Sprintf("On your own machine, run `ssh -N -L %s:%s THIS_HOST` and open this link.", host[strings.LastIndex(host, ":")+1:], host)
	}
	fmt.Fprintf(sys.Stderr, "%s It signs in once, within %.0f minutes.\n", advice, time.Until(ticket.ExpiresAt).Minutes())
	return nil
}

// openBrowser opens a link in the user's browser, and reports whether it could start one.
func (sys *System) openBrowser(link string) bool {
	var cmd *exec.Cmd
	switch own := sys.Env["BROWSER"]; {
	case own != "":
		cmd = exec.Command(own, link)
	case runtime.GOOS == "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", link)
	case runtime.GOOS == "darwin":
		cmd = exec.Command("open", link)
	case sys.Env["DISPLAY"] != "" || sys.Env["WAYLAND_DISPLAY"] != "":
		cmd = exec.Command("xdg-open", link)
	default:
		return false
	}
	cmd.Env, cmd.SysProcAttr = sys.Env.List(), detached()
	if cmd.Start() != nil {
		return false
	}
	go func() { _ = cmd.Wait() }() // The browser may outlive this process.
	return true
}
