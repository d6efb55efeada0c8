package guard

import "testing"

func TestWhichScriptsStartAServer(t *testing.T) {
	for script, want := range map[string]bool{
		"cd app && npm run dev": true, "python3 -m http.server 8000": true, "node app.js >/dev/null &": true, "sh -c 'pnpm start'": true, "tsc --watch": true,
		"node release.js": false, "npm install --save-dev vite": false, "make test >/dev/null": false, "git commit -am x && npm start": false, "./release.sh &": false,
	} {
		if startsServer(script, false) != want {
			t.Errorf("%s: want %t", script, want)
		}
	}
}
