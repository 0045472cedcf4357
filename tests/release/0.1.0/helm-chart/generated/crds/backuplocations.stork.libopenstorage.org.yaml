# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: backuplocations.stork.libopenstorage.org}
spec:
  group: stork.libopenstorage.org
  names: {kind: BackupLocation, listKind: BackupLocationList, plural: backuplocations, singular: backuplocation}
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .location.type, name: Type, type: string}
    - {jsonPath: .location.path, name: Path, type: string}
    - {jsonPath: .location.sync, name: Sync, type: string}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A bucket or a folder that holds backups.
        properties:
          apiVersion: {type: string}
          cluster:
            description: Credentials for cloud disks. Not supported.
            properties:
              awsClusterConfig:
                description: Amazon S3, or a server that speaks its protocol.
                properties:
                  accessKeyID: {type: string}
                  disableSSL: {type: boolean}
                  endpoint: {description: 'A host, perhaps with a port. By default Amazon''s.', type: string}
                  region: {description: By default us-east-1., type: string}
                  secretAccessKey: {type: string}
                  sse: {description: 'Server-side encryption: AES256, aws:kms or aws:kms:dsse.', type: string}
                  storageClass: {description: Only STANDARD is supported., type: string}
                  useIam: {description: Use the controller's own credentials. Only in the admin namespace., type: boolean}
                type: object
              azureClusterConfig:
                description: Azure Blob Storage. Only the account's name and key, and the environment, are supported.
                properties:
                  clientID: {type: string}
                  clientSecret: {type: string}
                  environment: {description: 'AzurePublicCloud (the default), AzureChinaCloud or AzureUSGovernmentCloud.',
                    type: string}
                  resourceGroupName: {type: string}
                  storageAccountKey: {type: string}
                  storageAccountName: {type: string}
                  subscriptionID: {type: string}
                  tenantID: {type: string}
                type: object
              encryptionKey: {type: string}
              gcpClusterConfig:
                description: Google Cloud Storage.
                properties:
                  accountKey: {description: A service account's JSON key., type: string}
                  projectID: {description: The project in which a missing bucket is created., type: string}
                type: object
              secretConfig: {type: string}
              sync: {type: boolean}
              type: {type: string}
            type: object
          kind: {type: string}
          location:
            description: Where the files go.
            properties:
              azureConfig:
                description: Azure Blob Storage. Only the account's name and key, and the environment, are supported.
                properties:
                  clientID: {type: string}
                  clientSecret: {type: string}
                  environment: {description: 'AzurePublicCloud (the default), AzureChinaCloud or AzureUSGovernmentCloud.',
                    type: string}
                  resourceGroupName: {type: string}
                  storageAccountKey: {type: string}
                  storageAccountName: {type: string}
                  subscriptionID: {type: string}
                  tenantID: {type: string}
                type: object
              encryptionKey: {description: 'Obsolete, and refused.', type: string}
              encryptionV2Key: {description: A passphrase with which every file is encrypted., type: string}
              googleConfig:
                description: Google Cloud Storage.
                properties:
                  accountKey: {description: A service account's JSON key., type: string}
                  projectID: {description: The project in which a missing bucket is created., type: string}
                type: object
              nfsConfig:
                description: 'Not supported: mount the share, and use the type filesystem.'
                properties:
                  mountOptions: {type: string}
                  nfsIOTimeoutInSecs: {type: string}
                  serverAddr: {type: string}
                  subPath: {type: string}
                type: object
              path: {description: 'The bucket, or a folder under the controller''s backup root.', type: string}
              repositoryPassword: {description: Not supported., type: string}
              s3Config:
                description: Amazon S3, or a server that speaks its protocol.
                properties:
                  accessKeyID: {type: string}
                  disableSSL: {type: boolean}
                  endpoint: {description: 'A host, perhaps with a port. By default Amazon''s.', type: string}
                  region: {description: By default us-east-1., type: string}
                  secretAccessKey: {type: string}
                  sse: {description: 'Server-side encryption: AES256, aws:kms or aws:kms:dsse.', type: string}
                  storageClass: {description: Only STANDARD is supported., type: string}
                  useIam: {description: Use the controller's own credentials. Only in the admin namespace., type: boolean}
                type: object
              secretConfig: {description: 'A Secret in this namespace, whose values override those given here.', type: string}
              sync: {description: Import the backups that are found there., type: boolean}
              type: {description: 's3, google, azure or filesystem.', type: string}
            type: object
          metadata: {type: object}
        required: [location]
        type: object
    served: true
    storage: true
