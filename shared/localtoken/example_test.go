package localtoken_test

import (
	"fmt"
	"log"
	"net"
	"net/url"
	"os"

	"github.com/ambassy/ambassy/shared/localtoken"
)

func Example() {
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	folder := localtoken.Folder(dir)

	// The server's side.
	made, _ := folder.Make()
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	listener, _ = folder.Announce(listener, nil)

	// The client's side, before each request.
	agent := &url.URL{Scheme: "http", Host: listener.Addr().String()}
	found, _ := folder.Find(agent)
	fmt.Println("while the server has the port:", found == made)
	_ = listener.Close()
	found, _ = folder.Find(agent)
	fmt.Println("afterwards:", found == made)
	// Output:
	// while the server has the port: true
	// afterwards: false
}
