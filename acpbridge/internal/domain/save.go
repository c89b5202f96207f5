package domain

// Save points to a conversation's workspace in the blob store, from which any replica can go on.
// The zero value is a conversation that has none.
type Save struct {
	Workspace string // the name under which its blobs lie
	Root      string // where to begin reading them
	Bytes     int64  // of its files
	// SessionID is the session whose history it holds, and Dir the working folder that this session knows.
	SessionID, Dir string
	// Behind says that the agent may have worked since.
	Behind bool
}

// UnneededBlob is one that no save refers to, or ever will. With no Name, it is all of a workspace's.
type UnneededBlob struct{ Workspace, Name string }
