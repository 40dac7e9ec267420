/* What the controller watches. Each change updates indexes and memories, and queues the keys that
 * it bears on; nothing is decided here. */
#pragma once

#include "controller/controller.h"

void watches_start(struct controller *controller, const char *lease_namespace);
void watches_stop(struct controller *controller);

void queue_instance(struct controller *controller, const char *key);
void queue_instances_of_node(struct controller *controller, const char *node);
void queue_instances_in_grace(struct controller *controller);
void queue_everything(struct controller *controller);

/* With a short delay, because each look at a Configuration visits all its Instances. */
void queue_configuration(struct controller *controller, const char *key);
void queue_all_configurations(struct controller *controller);
