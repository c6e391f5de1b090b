apiVersion: dns.example.com/v1
kind: Alias
metadata:
  name: database
spec:
  host: db.example.test
  names: [db, postgres, Not_A_Name]
