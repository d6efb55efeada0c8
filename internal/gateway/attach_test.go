package gateway

import (
	"testing"

	"chela/internal/testkit/check"
)

func TestOnlyAnAdminAttachesMCPServers(t *testing.T) {
	t.Parallel()
	writer := start(t, "").open()
	writer.hello(`,"scopes":["operator.read","operator.write","operator.approvals"]`)
	answer := writer.call("chela.mcp.attach", `{"id":"a","sessionKey":"agent:main:main","inputId":"t","servers":{"s":{"command":"true"}}}`)
	check.Contains(t, answer.Get("error.message").String(), "operator.admin")
}
