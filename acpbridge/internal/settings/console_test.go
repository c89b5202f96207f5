package settings

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheConsolesURLAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]string{
		"https://box.tail1234.ts.net":   "https://box.tail1234.ts.net/",
		"HTTPS://Console.Example:443//": "https://console.example/",
		"console.example":               "https://console.example/",
		"console.example:8443/":         "https://console.example:8443/",
		"localhost:9000":                "http://localhost:9000/",
		"http://[::1]:80":               "http://[::1]/",
		"http://192.168.1.5:41244":      "http://192.168.1.5:41244/",
		"https://example.com/console/":  "must have no path",
		"https://example.com/?a=b":      "must have no path",
		"https://me:pw@example.com":     "must be an http",
		"ftp://example.com":             "must be an http",
		"https://*.example.com":         "must be an http",
		"https://bücher.example":        "must be an http",
		"41244":                         "must be an http",
		"http://0.0.0.0:41244":          "must be an address that a browser",
	} {
		var origin Origin
		err := origin.Decode(text)
		if origin.String() != want && !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s gives %q, %v", text, origin, err)
		}
	}
}
