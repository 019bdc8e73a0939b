apiVersion: v2
name: model
description: One model, served by Seldon Core v1
version: 0.1.0
