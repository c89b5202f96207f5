//go:build cluster

package pgserver_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ambassy/ambassy/fakes/pgserver"
)

func Example() {
	server, err := pgserver.New("fsync=off")
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	url, err := server.NewDatabase()
	if err != nil {
		fmt.Println(err)
	}
	out, err := server.Command(context.Background(), "psql", "--no-align", "--tuples-only", "--command=SELECT 6 * 7", url).Output()
	fmt.Printf("%s%v\n", out, err)
	// Output:
	// 42
	// <nil>
}
