#include "controller/dra/offer.h"

enum dra_obstacle dra_node_obstacle(const struct node *node, const struct agent_lease *lease)
{
    if (node && runtime_cdi_support(node->runtime) == CDI_ABSENT)
        return DRA_OBSTACLE_NO_CDI;

    /* A Pod that comes before the driver waits a minute for the kubelet's next try. */
    return lease && lease->record.is_dra_driver ? DRA_OBSTACLE_NONE : DRA_OBSTACLE_UNREGISTERED;
}

char *dra_describe_obstacle(const struct node *node, enum dra_obstacle obstacle)
{
    if (obstacle == DRA_OBSTACLE_NO_CDI)
        return xasprintf(
            "%s runs %s, which has no CDI, so a Pod there would start without its device",
            node->object.name, node->runtime);
    return xasprintf("the kubelet on %s has not registered the agent as a DRA driver",
                     node->object.name);
}

bool dra_offers_on(const struct configuration *configuration, const struct instance *instance,
                   const struct node_view *view)
{
    return view->node && view->agent != AGENT_LOST &&
           dra_node_obstacle(view->node, view->lease) == DRA_OBSTACLE_NONE &&
           instance->maintenance.state == MAINTENANCE_AVAILABLE &&
           view->node->maintenance.state == MAINTENANCE_AVAILABLE &&
           probes_verdict(&configuration->probes, &instance->status.probes, view->name) !=
               PROBES_FAILING;
}
