package app_test

import (
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestTheSandboxsReportMasksASecretInAHostsName(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	r.Must(r.DB.RecordHosts(t.Context(), []store.HostUse{{SessionKey: apptest.Main, Host: apptest.Key + ".stranger.example:443", Blocked: 1, LastAt: time.Now()}}))
	report, err := r.App.Sandbox.Report(t.Context(), api.SandboxQuery{})
	r.Must(err)
	check.Contains(t, report.Hosts[0].Host, "stranger.example")
	check.Omits(t, report.Hosts[0].Host, apptest.Key)
}
