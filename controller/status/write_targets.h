/* The writes to an Instance or a Configuration itself, as its history names them. */
#pragma once

#define TARGET_STATUS "write the status"
#define TARGET_MEMBERS "update the Instance's nodes and slots"
#define TARGET_DELETE "delete the Instance"
#define TARGET_FINALIZERS "remove Akri's finalizers"
#define TARGET_REBALANCE "remove the annotation vigla/rebalance"
