package credential

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/smithy-go/aws-http-auth/credentials"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/testkit/check"
)

// The expected signatures were made by botocore 1.45.11, the library of the AWS CLI.
func TestSignaturesMatchThoseOfAWSsOwnLibrary(t *testing.T) {
	for _, c := range []struct{ address, token, service, want string }{
		{
			"https://bedrock-runtime.eu-west-1.amazonaws.com/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A123456789012%3Aapplication-inference-profile%2Fabc/converse-stream",
			"session/token+=", "bedrock", "fcf8bb55fa14d4c5bad2e61c5efdb4f8fa04cb3f9b6d4eb221dfd24e001d9def",
		},
		{"https://bedrock-mantle.eu-west-1.api.aws/anthropic/v1/models?limit=1000", "", "bedrock-mantle", "722be273149e61d6218fe3d9185f96cd2f066d163435c21c8cb9a276e492c7d4"},
	} {
		req := httptest.NewRequest(http.MethodPost, c.address, nil)
		keys := credentials.Credentials{AccessKeyID: "AKIDEXAMPLE", SecretAccessKey: "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", SessionToken: c.token}
		check.Must(t, sign(req, []byte(`{"text":"你好"}`), keys, c.service, "eu-west-1", time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)))
		check.Contains(t, req.Header.Get("Authorization"), "Signature="+c.want)
	}
}

// withCLI returns credentials whose AWS CLI is a script, and the file in which that notes each run.
func withCLI(t *testing.T, script string) (*AWS, string) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs a shell")
	}
	dir := t.TempDir()
	check.Must(t, os.WriteFile(filepath.Join(dir, "aws"), []byte("#!/bin/sh\necho \"$* $AWS_PROFILE$OTHER_KEY\" >> "+dir+"/runs\n"+script), 0o700))
	return NewAWS(config.Env{"PATH": dir, "AWS_PROFILE": "work", "OTHER_KEY": "leaked"}, &secret.Set{}), filepath.Join(dir, "runs")
}

func TestTheAWSCLIIsAskedOnceUntilItsCredentialsExpire(t *testing.T) {
	for expiry, runs := range map[string]int{"2999-01-01T00:00:00+00:00": 1, "2001-01-01T00:00:00Z": 4} {
		aws, log := withCLI(t, `echo '{"Version":1,"AccessKeyId":"ASIA","SecretAccessKey":"the-secret-key","SessionToken":"the-session-token","Expiration":"`+expiry+`"}'`)
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() {
				if token, err := aws.Key(nil).Secret(t.Context()); err != nil || token != "the-session-token" {
					t.Errorf("got %q, %v", token, err)
				}
			})
		}
		all.Wait()
		check.Equal(t, check.ReadFile(t, log), strings.Repeat("configure export-credentials --format process work\n", runs))
		check.Omits(t, aws.secrets.Mask("the-secret-key the-session-token"), "the-")
	}
}

func TestAFailureOfTheAWSCLIIsPassedOn(t *testing.T) {
	for script, want := range map[string]string{
		"echo 'Token has expired and refresh failed' >&2; exit 255": "Token has expired",
		"echo 'Invalid choice, valid choices are' >&2; exit 2":      "install version 2",
		"echo SecretAccessKey": "printed something else",
	} {
		aws, _ := withCLI(t, script)
		_, err := aws.Key(nil).Secret(t.Context())
		check.ErrorContains(t, err, want)
	}
}
