// An external discovery handler on grpc-go. The test encodes its messages, in hex:
//
//	go_handler NETWORK ADDRESS AGENT_SOCKET REGISTRATION DEVICE_LIST
package main

import (
	"context"
	"encoding/hex"
	"log"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

type bytesCodec struct{}

func (bytesCodec) Name() string                        { return "proto" }
func (bytesCodec) Marshal(message any) ([]byte, error) { return message.([]byte), nil }
func (bytesCodec) Unmarshal([]byte, any) error         { return nil }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func decode(text string) []byte {
	message, err := hex.DecodeString(text)
	check(err)
	return message
}

func discover(_ any, stream grpc.ServerStream) error {
	if err := stream.RecvMsg(nil); err != nil {
		return err
	}
	if err := stream.SendMsg(decode(os.Args[5])); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

func main() {
	listener, err := net.Listen(os.Args[1], os.Args[2])
	check(err)

	server := grpc.NewServer(grpc.ForceServerCodec(bytesCodec{}))
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "v0.DiscoveryHandler",
		Streams:     []grpc.StreamDesc{{StreamName: "Discover", Handler: discover, ServerStreams: true}},
	}, nil)

	agent, err := grpc.Dial("unix:"+os.Args[3], grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)
	check(agent.Invoke(context.Background(), "/v0.Registration/RegisterDiscoveryHandler",
		decode(os.Args[4]), nil, grpc.ForceCodec(bytesCodec{}), grpc.WaitForReady(true)))
	check(server.Serve(listener))
}
