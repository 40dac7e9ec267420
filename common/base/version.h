#pragma once

#define VIGLA_VERSION "0.1.0-dev"
