package giturl_test

import (
	"fmt"

	"github.com/ambassy/ambassy/shared/giturl"
)

func Example() {
	allowed := giturl.Prefixes([]string{"https://git.example.com/team/"})
	for _, remote := range []string{"git@Git.example.com:team/app.git", "https://git.example.com/team-b/app"} {
		repository, _ := giturl.Parse(remote)
		if matched, ok := giturl.Match(allowed, repository); ok {
			fmt.Println("fetch", matched)
		} else {
			fmt.Println("refuse", repository)
		}
	}
	// Output:
	// fetch https://git.example.com/team/app
	// refuse https://git.example.com/team-b/app
}
